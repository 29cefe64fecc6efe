import fc from 'fast-check';
import { CircuitBreaker, ThrottledError } from 'nestjs-circuit-breaker';
import { firstValueFrom, of } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, boom, circuitWith, outcomeOf, sleep, succeed } from '../support/calls.js';
import { serviceOf, totalsOf } from '../support/services.js';

const limited = (limit, more = {}) => circuitWith({ rateLimit: { limit, per: '1s' }, ...more });

test('refuses beyond the limit, says for how long, and counts nothing against the circuit', async () => {
  const { circuit, events } = await limited('2');
  begin(circuit);
  await tick(400);
  await succeed(circuit);
  const error = await succeed(circuit, 20);
  expect(error).toBeInstanceOf(ThrottledError);
  expect(error).toMatchObject({
    code: 'THROTTLED',
    status: 503,
    retryAfterMs: 600,
    circuit: 'dep',
  });
  expect(events[0]).toMatchObject({ type: 'refused', reason: 'rate-limit' });
  expect(await circuit.execute(() => 'ok', { fallback: () => 'spare' })).toBe('spare');
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', window: { calls: 1 } });
  await tick(600);
  expect([await succeed(circuit), (await succeed(circuit)).retryAfterMs]).toEqual(['ok', 400]);
});

test('holds for each key on its own, and keeps a key whose span is not over', async () => {
  const { circuit } = await limited(1, { maxKeys: 2 });
  await succeed(circuit.forKey('a'));
  for (const key of ['b', 'c']) circuit.forKey(key);
  expect([(await succeed(circuit.forKey('a'))).code, await succeed(circuit.forKey('c'))]).toEqual([
    'THROTTLED',
    'ok',
  ]);
  await tick(1000);
  for (const key of ['d', 'e']) circuit.forKey(key);
  expect(totalsOf(circuit.forKey('c')).successes).toBe(0);
});

test('follows configure, and refuses nothing in a dry run', async () => {
  const { circuit } = await limited(3);
  await succeed(circuit, 2);
  circuit.configure({ rateLimit: { limit: 2, per: '1s' } });
  expect((await succeed(circuit)).code).toBe('THROTTLED');
  circuit.configure({ enforce: false });
  expect(await succeed(circuit)).toBe('ok');
  circuit.configure({ enforce: true, rateLimit: false });
  expect(await succeed(circuit)).toBe('ok');
});

test.each([
  [0, 1000],
  [30, 1030],
  [500, 1100],
])(
  'lets a waiter go a span after an answer that took %d ms, with a tenth more at most',
  async (takes, at) => {
    const { circuit } = await limited(1, { maxWait: '5s' });
    void circuit.execute(() => takes && sleep(takes));
    await tick(takes === 30 ? 0 : 1);
    const call = begin(circuit);
    await tick(at - (takes === 30 ? 1 : 2));
    expect(call.started).toBe(false);
    await tick(1);
    expect(call.started).toBe(true);
  },
);

test('is spent once by the first call of a method with no declared type', async () => {
  class Service {
    @CircuitBreaker('dep', { rateLimit: { limit: 1, per: '1s' } })
    watch() {
      return of(1);
    }
  }
  const { service } = await serviceOf(Service);
  expect(await firstValueFrom(service.watch())).toBe(1);
});

test.each([
  [{ limit: 0, per: '1s' }, /rateLimit.limit is 0, but must be a whole number from 1/],
  [{ limit: 1 }, /rateLimit.per is undefined/],
])('%j is refused', async (rateLimit: any, message) => {
  const { circuit } = await circuitWith();
  expect(() => circuit.configure({ rateLimit })).toThrow(message);
});

test('no span holds more attempts than the limit, retries and hedges included', async () => {
  const { registry } = await circuitWith();
  const call = fc.record({
    gap: fc.nat(60),
    takes: fc.nat(50),
    fails: fc.boolean(),
    options: fc.record(
      {
        maxWait: fc.constant(300),
        retry: fc.constant({ delay: 5 }),
        hedge: fc.constant({ delay: 10 }),
      },
      { requiredKeys: [] },
    ),
  });
  let runs = 0;
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 5 }),
    fc.array(call, { maxLength: 25, size: 'max' }),
    async (limit, calls) => {
      const circuit = registry.getOrCreate(`run ${runs++}`, { rateLimit: { limit, per: 100 } });
      const times: number[] = [];
      for (const { gap, takes, fails, options } of calls) {
        await tick(gap);
        const work = () => (
          times.push(performance.now()),
          sleep(takes).then(() => fails && Promise.reject(boom))
        );
        void outcomeOf(circuit.execute(work, options));
      }
      await vi.runAllTimersAsync();
      for (let i = limit; i < times.length; i++)
        expect(times[i] - times[i - limit]).toBeGreaterThanOrEqual(100);
    },
  );
  await fc.assert(property, { seed: 20_261_226, numRuns: 60 });
  expect(registry.list().some(({ totals }) => totals.refused > 0 && totals.retries > 0)).toBe(true);
});
