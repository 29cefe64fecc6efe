import { describe, expect, test } from 'vitest';
import {
  adaptiveCircuit,
  against,
  limitEvents,
  overloaded,
  throttle,
} from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, circuitWith, outcomeOf, sleep, succeed } from '../support/calls.js';
import { load } from '../support/load.js';

describe('with the other options', () => {
  test('a fallback covers a refusal, which counts for nothing', async () => {
    const { circuit, run } = await overloaded();
    expect(Object.keys(await run(40, 1, { fallback: () => 'stale' })).sort()).toEqual([
      'ok',
      'stale',
    ]);
    const { totals } = circuit.snapshot();
    expect(totals).toMatchObject({ ignored: 0, failures: totals.timeouts });
  });

  test('no retry is spent and no hedge runs against a limit', async () => {
    const { circuit, dep, run, events } = await overloaded();
    await run(40, 1, { hedge: { delay: 10 } });
    await tick(1000);
    Object.assign(dep, { fails: true, calls: 0 });
    const call = outcomeOf(circuit.execute(dep.work, { retry: { delay: 0 } }));
    await tick(1000);
    expect(await call).toMatchObject({ status: 503 });
    expect(dep.calls).toBe(1);
    expect(events.filter(({ type }) => type === 'hedge')).toEqual([]);
  });

  test("an 'auto' hedge does not join a queue, but still overtakes a lost call", async () => {
    const { circuit, dep, run, events } = await against({ workers: 4, serviceMs: 50 });
    const call = { hedge: { delay: 'auto' } };
    await run(50, 1, call);
    dep.hangs = true;
    const lost = circuit.execute(dep.work, call);
    dep.hangs = false;
    await run(50, 1, call);
    expect(await lost).toBe('ok');
    dep.workers = 1;
    await run(50, 1, call);
    expect(events.filter(({ type }) => type === 'hedge').length).toBeLessThan(8);
  });

  test.each([
    ['a queue', { workers: 2, serviceMs: 100 }],
    ['a quota', { quota: 20 }],
  ])('with maxWait, calls take turns at %s', async (_, fields) => {
    const { circuit, run } = await against(fields, { maxWait: '1m' });
    await run(40, 4);
    const before = circuit.snapshot().totals.successes;
    await run(40, 5);
    expect(circuit.snapshot().totals.successes - before).toBeGreaterThan(90);
    expect(circuit.snapshot().totals.refused).toBe(0);
  });

  test("time in a bulkhead's queue is not the dependency's", async () => {
    const { run, events } = await against(
      { serviceMs: 100 },
      { bulkhead: { maxConcurrent: 2, maxQueue: 100 } },
    );
    await run(40, 4);
    expect(limitEvents(events)).toEqual([]);
  });

  test('a long stream is not a late call', async () => {
    const { circuit, events } = await circuitWith({ adaptive: true, timeout: '1s' });
    async function* items() {
      for (let i = 0; i < 5; i++) yield await sleep(i ? 1000 : 50, 'ok');
    }
    const read = async () => {
      let last;
      for await (last of circuit.stream(items));
      return last;
    };
    await succeed(circuit);
    expect(await load(read, 10, 6)).toEqual({ ok: 20 });
    expect(limitEvents(events)).toEqual([]);
  });

  test('each key has limits of its own', async () => {
    const { circuit } = await adaptiveCircuit();
    await throttle(circuit.forKey('a'));
    expect(await succeed(circuit.forKey('b'), 50)).toBe('ok');
    expect(circuit.forKey('a').snapshot().limit).toHaveProperty('rate');
    expect(circuit.snapshot().keys).toEqual({ total: 2, open: 0, limited: 1 });
    expect(circuit.snapshot()).not.toHaveProperty('limit');
  });

  test('a dry run reports what it would refuse, and refuses nothing', async () => {
    const { circuit, runUnevenly, events, logs } = await against({ quota: 20 }, { enforce: false });
    expect(await runUnevenly(50, 6)).not.toHaveProperty('THROTTLED');
    expect(logs[0]).toMatch(/is limited to .* This is a dry run/);
    circuit.reset();
    expect(limitEvents(events).some(({ refused }) => refused > 0)).toBe(true);
    expect(circuit.snapshot().totals.refused).toBe(0);
  });

  test.each([
    ['reset', (circuit) => circuit.reset(), 'an operator lifted it'],
    ['forceClosed', (circuit) => circuit.forceClosed(), 'an operator lifted it'],
    ['configure', (circuit) => circuit.configure({ adaptive: false }), 'adaptive was switched off'],
  ])('%s lifts a limit at once', async (_, act, reason) => {
    const { circuit, events } = await overloaded();
    act(circuit);
    expect(limitEvents(events).at(-1)).toMatchObject({ type: 'unlimited', reason });
    expect(circuit.snapshot()).not.toHaveProperty('limit');
    expect(Array.from({ length: 50 }, () => begin(circuit)).every(({ started }) => started)).toBe(
      true,
    );
  });

  test('a circuit that is forced closed takes no new limit', async () => {
    const { circuit, runUnevenly } = await against({ quota: 20 });
    circuit.forceClosed();
    expect(Object.keys(await runUnevenly(50, 6))).toEqual(['429', 'ok']);
  });

  test('configure switches it on, and other changes leave a limit alone', async () => {
    const { circuit, events } = await adaptiveCircuit({ adaptive: false });
    circuit.configure({ adaptive: true });
    await throttle(circuit);
    circuit.configure({ critical: true });
    expect(limitEvents(events)).toMatchObject([{ type: 'limited' }]);
  });
});

test.each([
  ['a delay that is named', 10, 1],
  ["a delay of 'auto'", 'auto', 0],
])('where calls are queueing, %s (%s) starts %d hedges', async (_, delay, hedges) => {
  const { circuit, send, events } = await adaptiveCircuit({ timeout: 1000 });
  for (let i = 0; i < 20; i++) await circuit.execute(() => 'ok', { hedge: { delay } });
  send(3, { hedge: { delay } });
  await tick(100);
  events.length = 0;
  send(1, { hedge: { delay } });
  await tick(10);
  expect(events.filter(({ type }) => type === 'hedge')).toHaveLength(hedges);
});
