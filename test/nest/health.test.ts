import { Controller, Get } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { CircuitBreakerHealthIndicator } from 'nestjs-circuit-breaker';
import { expect, onTestFinished, test, vi } from 'vitest';
import { boot, serve } from '../support/app.js';
import { fail } from '../support/calls.js';

@Controller('health')
class Health {
  constructor(
    private readonly health: HealthCheckService,
    private readonly circuits: CircuitBreakerHealthIndicator,
  ) {}

  @Get()
  check() {
    return this.health.check([() => this.circuits.isHealthy('circuits')]);
  }
}

const options = {
  defaults: { failureThreshold: 1, openDuration: '10s' },
  circuits: { vital: { critical: true }, minor: {}, trial: { critical: true, enforce: false } },
};

async function shop() {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const { url, registry } = await serve(options, {
    imports: [TerminusModule],
    controllers: [Health],
  });
  const health = async () => {
    const response = await fetch(`${url}/health`);
    return { http: response.status, ...((await response.json()) as any).details.circuits };
  };
  return { registry, health };
}

test.each([
  [
    'nothing',
    () => {},
    { http: 200, status: 'up', open: [], halfOpen: [], circuits: { minor: { state: 'closed' } } },
  ],
  [
    'a critical circuit',
    (r) => fail(r.get('vital')),
    { http: 503, status: 'down', open: ['vital'] },
  ],
  [
    'another circuit',
    (r) => fail(r.get('minor')),
    { http: 200, status: 'degraded', open: ['minor'] },
  ],
  [
    'a kill switch',
    (r) => r.get('vital').forceOpen(),
    { http: 200, status: 'degraded', open: ['vital'] },
  ],
  [
    'a dry run',
    (r) => fail(r.get('trial')),
    { http: 200, circuits: { trial: { state: 'open', enforce: false } } },
  ],
  [
    'a key',
    (r) => fail(r.get('vital').forKey('acme')),
    { http: 200, open: [], circuits: { vital: { keys: { open: 1 } } } },
  ],
])('with %s open', async (_, open, expected) => {
  const { registry, health } = await shop();
  await open(registry);
  const report = await health();
  expect(report).toMatchObject(expected);
  expect(JSON.stringify(report)).not.toMatch(/boom|acme/);
});

test('health returns to 200 by itself when a critical circuit gets no more traffic', async () => {
  const { registry, health } = await shop();
  await fail(registry.get('vital'));
  vi.advanceTimersByTime(10_000);
  expect(await health()).toMatchObject({ http: 200, status: 'degraded', halfOpen: ['vital'] });
});

test('the indicator can look at some circuits only, and needs no TerminusModule', async () => {
  const { app, registry } = await boot(options);
  const indicator = app.get(CircuitBreakerHealthIndicator);
  await fail(registry.get('vital'));
  const { some } = indicator.isHealthy('some', { circuits: ['minor'] });
  expect([some.status, Object.keys(some.circuits)]).toEqual(['up', ['minor']]);
  expect(() => indicator.isHealthy('some', { circuits: ['minr'] })).toThrow(
    'Circuit "minr" is not known',
  );
});
