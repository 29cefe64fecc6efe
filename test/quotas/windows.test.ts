import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { boom, circuitWith, outcomeOf, sleep } from '../support/calls.js';
import { fullestSpan, send, usedIn } from './support.js';

const llm = [
  { limit: 3, per: '1s' },
  { limit: 100, per: '10s', weighted: true },
];

test('a list admits a call only if all its windows have room, and a refusal spends nothing', async () => {
  const { circuit } = await circuitWith({ rateLimit: llm });
  await send(circuit, 60);
  await tick(400);
  expect(await send(circuit, 50)).toMatchObject({ code: 'THROTTLED', retryAfterMs: 9600 });
  expect(circuit.snapshot().quota).toEqual([
    { limit: 3, perMs: 1000, used: 1, weighted: false, shared: false },
    { limit: 100, perMs: 10_000, used: 60, weighted: true, shared: false },
  ]);
  expect([await send(circuit, 39), await send(circuit)]).toEqual(['ok', 'ok']);
  expect((await send(circuit, 0)).retryAfterMs).toBe(600);
  await tick(600);
  expect([await send(circuit, 0), usedIn(circuit)]).toEqual(['ok', [3, 100]]);
});

test('retryAfterMs is the time at which a call of that cost fits', async () => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 100, per: '1s', weighted: true } });
  for (const cost of [20, 30, 50]) await send(circuit, cost).then(() => tick(100));
  const waits = [];
  for (const cost of [20, 21, 50, 51]) waits.push((await send(circuit, cost)).retryAfterMs);
  expect(waits).toEqual([700, 800, 800, 900]);
  await tick(799);
  expect((await send(circuit, 50)).code).toBe('THROTTLED');
  await tick(1);
  expect(await send(circuit, 50)).toBe('ok');
});

test('fractions that add up to the limit fit', async () => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 3, per: '1s', weighted: true } });
  for (let i = 0; i < 30; i++) expect(await send(circuit, 0.1)).toBe('ok');
  expect((await send(circuit, 0.1)).code).toBe('THROTTLED');
});

test('options from the environment mean the same, and the released form shows as it was given', async () => {
  const { circuit } = await circuitWith({
    rateLimit: [{ limit: ' 10 ', per: '1 S', weighted: ' True', shared: '0' }],
  });
  expect([await send(circuit, ' 7.5'), usedIn(circuit)]).toEqual(['ok', [7.5]]);
  circuit.configure({ rateLimit: { limit: 5, per: '1s' } });
  expect(circuit.options().rateLimit).toEqual({ limit: 5, per: 1000 });
});

test('configure keeps what each window has counted, in whatever order they are listed', async () => {
  const { circuit } = await circuitWith({ rateLimit: llm });
  await send(circuit, 60);
  circuit.configure({
    rateLimit: [
      { limit: 5, per: '1m' },
      { limit: 70, per: '20s', weighted: true },
      { limit: 9, per: '1s' },
    ],
  });
  expect(usedIn(circuit)).toEqual([0, 60, 1]);
  expect((await send(circuit, 11)).retryAfterMs).toBe(20_000);
});

test('a dry run refuses no cost, and delays no live call', async () => {
  const { circuit } = await circuitWith({ rateLimit: llm, enforce: false });
  const costs = [80, 80, 500, 1, 1, 1];
  expect(await Promise.all(costs.map((cost) => send(circuit, cost)))).toEqual(
    costs.map(() => 'ok'),
  );
});

test('each key has its own windows, and the circuit shows the fullest', async () => {
  const { circuit } = await circuitWith({ rateLimit: llm });
  await send(circuit.forKey('a'), 90);
  for (const cost of [20, 30]) await send(circuit.forKey('b'), cost);
  expect([usedIn(circuit.forKey('a')), usedIn(circuit)]).toEqual([
    [1, 90],
    [2, 90],
  ]);
});

test('a log that merges its entries holds the limit, and is at most a thousandth late', async () => {
  const { circuit } = await circuitWith({
    rateLimit: { limit: 3000, per: '100s', weighted: true },
  });
  for (let i = 0; i < 3000; i++) {
    await send(circuit);
    vi.advanceTimersByTime(10);
  }
  const { retryAfterMs } = await send(circuit, 2001);
  expect(retryAfterMs).toBeGreaterThanOrEqual(90_000);
  expect(retryAfterMs).toBeLessThanOrEqual(90_100);
});

test('no span of any window holds more than its limit, and every waiter is served', async () => {
  const { registry } = await circuitWith();
  const call = fc.record({
    gap: fc.nat(40),
    takes: fc.nat(50),
    fails: fc.boolean(),
    options: fc.record(
      {
        cost: fc.nat(40).map((n) => n / 2),
        maxWait: fc.constant('1h'),
        retry: fc.constant({ delay: 5 }),
        hedge: fc.constant({ delay: 10 }),
      },
      { requiredKeys: ['cost'] },
    ),
  });
  let runs = 0;
  const calls = fc.array(call, { maxLength: 40, size: 'max' });
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 9 }), calls, async (limit, all) => {
    const circuit = registry.getOrCreate(`run ${runs++}`, {
      failureThreshold: 1000,
      rateLimit: [
        { limit, per: 100 },
        { limit: 20, per: 250, weighted: true },
      ],
    });
    const sent: any[] = [];
    const waiters: any[] = [];
    for (const { gap, takes, fails, options } of all) {
      await tick(gap);
      const work = () => {
        sent.push({ at: performance.now(), cost: options.cost });
        return sleep(takes).then(() => fails && Promise.reject(boom));
      };
      const outcome = outcomeOf(circuit.execute(work, options));
      if (options.maxWait) waiters.push(outcome);
    }
    await vi.runAllTimersAsync();
    expect(fullestSpan(sent, 100, () => 1)).toBeLessThanOrEqual(limit);
    expect(fullestSpan(sent, 250)).toBeLessThanOrEqual(20);
    for (const outcome of await Promise.all(waiters)) expect([false, boom]).toContain(outcome);
  });
  await fc.assert(property, { seed: 20_261_227, numRuns: 25 });
  expect(registry.list().some(({ totals }) => totals.refused > 0 && totals.retries > 0)).toBe(true);
});
