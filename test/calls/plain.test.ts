import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { describe, expect, it } from 'vitest';
import { boot, tick } from '../support/app.js';
import { begin, boom, circuitWith, fail, outcomeOf, sleep, succeed } from '../support/calls.js';

// A call with no stage takes a shorter way, which a timeout that never runs out rules out.
describe.each([false, '1h'] as const)('with timeout: %s', (timeout) => {
  it('gives a method its instance and arguments, and counts whatever it does', async () => {
    @Injectable()
    class Service {
      @CircuitBreaker('dep', { timeout })
      call(work, value): Promise<any> {
        return work.call(this, value);
      }
    }
    const { app, registry } = await boot({}, { providers: [Service] });
    const service = app.get(Service);
    const failed = new Response('', { status: 500 });
    const works = [
      function (this: any, value) {
        return Promise.resolve([this, value]);
      },
      (value) => value,
      () => Promise.reject(boom),
      () => {
        throw boom;
      },
      () => Promise.resolve(failed),
    ];
    const outcomes = await Promise.all(works.map((work) => outcomeOf(service.call(work, 7))));
    expect(outcomes).toEqual([[service, 7], 7, boom, boom, failed]);
    expect(registry.get('dep').snapshot()).toMatchObject({
      totals: { successes: 2, failures: 3 },
      lastFailure: { message: 'HTTP 500' },
    });
  });

  it.each([
    ['failures', { failureRateThreshold: 50 }, (circuit) => fail(circuit)],
    [
      'slow calls',
      { slowCallDuration: 10 },
      async (circuit) => Promise.all([circuit.execute(() => sleep(20)), tick(20)]),
    ],
  ])('sets a real deadline when a success completes a window of %s', async (_, rule, spoil) => {
    const { circuit } = await circuitWith({
      ...rule,
      minimumCalls: 2,
      openDuration: '5s',
      timeout,
    });
    await spoil(circuit);
    await succeed(circuit);
    expect(circuit.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 5000 });
  });

  it('lets successes age out of a time window', async () => {
    const { circuit } = await circuitWith({ slidingWindow: { type: 'time', size: '1s' }, timeout });
    await succeed(circuit, 3);
    await tick(1000);
    expect(circuit.snapshot().window.calls).toBe(0);
  });

  it('keeps a key that has a call in flight, and lets it go after', async () => {
    const { circuit } = await circuitWith({ maxKeys: 2, timeout });
    const call = begin(circuit.forKey('busy'));
    for (const key of ['a', 'b']) await succeed(circuit.forKey(key));
    await call.succeed();
    expect(circuit.forKey('busy').snapshot().totals.successes).toBe(1);
    for (const key of ['a', 'b']) await succeed(circuit.forKey(key));
    expect(circuit.forKey('busy').snapshot().totals.successes).toBe(0);
  });

  it('earns retries for the calls that want them', async () => {
    const { circuit } = await circuitWith({ retryBudget: { burst: 1, ratio: 0.5 }, timeout });
    const retried = async () => {
      const retry = { attempts: 2, delay: 0 };
      await Promise.all([
        outcomeOf(circuit.execute(() => Promise.reject(boom), { retry })),
        tick(1),
      ]);
      return circuit.snapshot().totals.retries;
    };
    expect(await retried()).toBe(1);
    await succeed(circuit);
    expect([await retried(), await retried()]).toEqual([2, 2]);
  });
});

describe('on real timers', () => {
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;

  it('holds no timer past the tick in which its calls ended', async () => {
    const { registry } = await boot({ circuits: { dep: { timeout: '1h' } } });
    for (let round = 0; round < 2; round++) {
      const before = timers();
      await succeed(registry.get('dep'), 5);
      await new Promise((resolve) => process.nextTick(resolve));
      expect(timers()).toBe(before);
    }
  });
});
