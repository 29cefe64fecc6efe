import { Injectable } from '@nestjs/common';
import { CircuitBreaker, CircuitBreakerModule, protectFetch } from 'nestjs-circuit-breaker';
import { describe, expect, it } from 'vitest';
import { boot } from '../support/app.js';

const aboutUnits = (logs) => logs.filter((line) => line.includes('milliseconds'));
const warningsFor = async (dep) => aboutUnits((await boot({ circuits: { dep } })).logs);

describe('a bare number that is surely meant as seconds', () => {
  it('gets one warning that says what to write, and still means milliseconds', async () => {
    const { logs, registry } = await boot({ circuits: { dep: { timeout: 5 } } });
    expect(logs).toEqual([
      'warn: Circuit "dep" in CircuitBreakerModule: timeout is 5, which means milliseconds. ' +
        "Write '5s' for seconds, or '5ms' if that is what you mean.",
    ]);
    expect(registry.get('dep').options().timeout).toBe(5);
  });

  it.each([
    [{ timeout: ' 30 ' }, 'timeout is 30'],
    [{ idleTimeout: 2.5 }, 'idleTimeout is 2.5'],
    [{ probeTimeout: 10 }, 'probeTimeout is 10'],
    [{ slowCallDuration: 2 }, 'slowCallDuration is 2'],
    [{ maxWait: 60 }, 'maxWait is 60'],
    [{ openDuration: 30 }, 'openDuration is 30'],
    [{ openDuration: { initial: 1, max: '1m' } }, 'openDuration.initial is 1'],
    [{ slidingWindow: { type: 'time', size: 60 } }, 'slidingWindow.size is 60'],
    [{ bulkhead: { maxConcurrent: 5, queueTimeout: 5 } }, 'bulkhead.queueTimeout is 5'],
    [{ rateLimit: { limit: 5, per: 60 } }, 'rateLimit.per is 60'],
    [{ rateLimit: ['1s', 3600].map((per) => ({ limit: 5, per })) }, 'rateLimit.per is 3600'],
  ])('is found in %j', async (options, text) => {
    expect(await warningsFor(options)).toEqual([expect.stringContaining(text)]);
  });

  it.each([
    { timeout: '5ms' },
    { timeout: 50 },
    { timeout: 5000 },
    { maxWait: 0 },
    { retry: { attempts: 3, delay: 5 } },
    { slidingWindow: { type: ' Count', size: 10 } },
    { rateLimit: { limit: 60, per: 1000 } },
  ])('is not seen in %j', async (options) => {
    expect(await warningsFor(options)).toEqual([]);
  });

  it('is found wherever options are declared, once each', async () => {
    @Injectable()
    class Carrier {
      @CircuitBreaker('carrier', { timeout: 2 })
      async quote() {}
    }
    const imports = [CircuitBreakerModule.forFeature({ feature: { timeout: 3 } })];
    const made = await boot({ defaults: { timeout: 1 } }, { imports, providers: [Carrier] });
    for (let i = 0; i < 2; i++) {
      protectFetch(made.registry.getOrCreate('late', { timeout: 4 }), { timeout: 5 });
    }
    expect(aboutUnits(made.logs).sort()).toEqual(
      [
        /"carrier" in Carrier.quote: timeout is 2/,
        /"feature" in the feature .*: timeout is 3/,
        /"late" in getOrCreate\(\): timeout is 4/,
        /"late" in protectFetch: timeout is 5/,
        /defaults of CircuitBreakerModule: timeout is 1/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });
});
