import { describe, expect, test } from 'vitest';
import {
  adaptiveCircuit,
  against,
  expectWithin,
  limitEvents,
  NEVER_OPENS,
  overloaded,
} from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { never, sleep } from '../support/calls.js';
import { httpError, load } from '../support/load.js';

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

describe('a dependency that queues what it cannot serve', () => {
  test.each([
    { workers: 1, serviceMs: 250, perSecond: 10, timeout: 2000 },
    { workers: 2, serviceMs: 100, perSecond: 40, timeout: 1000 },
    { workers: 2, serviceMs: 100, perSecond: 100, timeout: 500 },
    { workers: 10, serviceMs: 200, perSecond: 80, timeout: 1000 },
  ])('is used fully, and answers half-way to the timeout: %j', async (row) => {
    const { workers, serviceMs, perSecond, timeout } = row;
    const { circuit, dep, run, events } = await against({ workers, serviceMs }, { timeout });
    await run(perSecond, 8);
    events.length = 0;
    const times: number[] = [];
    async function timed() {
      const startedAt = performance.now();
      await dep.work();
      times.push(performance.now() - startedAt);
      return 'ok';
    }
    const counts = await load(() => circuit.execute(timed), perSecond, 10);

    expect(Object.keys(counts).toSorted()).toEqual(['THROTTLED', 'ok']);
    expectWithin(counts.ok / ((10_000 * workers) / serviceMs), 0.85, 1);
    expectWithin((mean(times) - serviceMs) / (timeout - serviceMs), 0.35, 0.55);
    expect(limitEvents(events)).toEqual([]);
  });

  test('is limited until the load is gone, and the events say so', async () => {
    const { circuit, events, limit } = await overloaded();
    expect(circuit.state).toBe('closed');
    expectWithin(limit().concurrency, 8, 16);
    await tick(4000);
    expect(limit()).toBeDefined();
    await tick(12_000);
    expect(circuit.snapshot()).not.toHaveProperty('limit');

    const [limited, unlimited] = limitEvents(events);
    expect(limitEvents(events)).toMatchObject([
      {
        type: 'limited',
        circuit: 'dep',
        trigger: 'lateness',
        reason: expect.stringContaining('not being answered in time'),
      },
      {
        type: 'unlimited',
        refused: circuit.snapshot().totals.refused,
        durationMs: Date.parse(unlimited.at) - Date.parse(limited.at),
      },
    ]);
    expect(events).toContainEqual(expect.objectContaining({ type: 'refused', reason: 'adaptive' }));
  });

  test('loses few calls to timeouts as the overload begins', async () => {
    const { circuit, run } = await against({ workers: 2, serviceMs: 100 });
    await run(10, 2);
    await run(35, 6);
    expectWithin(circuit.snapshot().totals.timeouts, 0, 5);
  });

  test.each([
    ['loses half its workers', 2],
    ['doubles its workers', 8],
  ])('is followed when it %s', async (_, workers) => {
    const { dep, run } = await against({ workers: 4, serviceMs: 200 });
    await run(50, 5);
    dep.workers = workers;
    await run(50, 6);
    const counts = await run(50, 6);
    expectWithin(counts.ok / (6 * 5 * workers), 0.8, 1);
    expect(counts).not.toHaveProperty('TIMEOUT');
  });

  test('is not left idle because some calls get lost', async () => {
    const { circuit, dep, run } = await against({ workers: 4, serviceMs: 200 });
    await run(40, 4);
    let calls = 0;
    const work = () => (++calls % 10 ? dep.work() : never());
    const counts = await load(() => circuit.execute(work), 40, 10);
    expectWithin(counts.ok / 200, 0.85, 1);
  });

  test('is shared by more circuits than it has room for calls', async () => {
    const { circuit, dep } = await against({ workers: 1, serviceMs: 100 }, NEVER_OPENS);
    const keys = Array.from({ length: 9 }, (_, key) => circuit.forKey(key));
    let calls = 0;
    const run = (seconds) => load(() => keys[calls++ % 9].execute(dep.work), 25, seconds);
    const successes = () => keys.map((key) => key.snapshot().totals.successes);
    await run(40);
    const before = successes();
    const counts = await run(30);
    expectWithin(counts.ok / 300, 0.8, 1);
    expectWithin(Math.min(...successes().map((count, key) => count - before[key])), 5, 300 / 9);
  });

  test("is judged by a call's own timeout", async () => {
    const { run } = await against({ workers: 2, serviceMs: 100 }, { timeout: false });
    await run(40, 4, { timeout: '1s' });
    expectWithin((await run(40, 2, { timeout: '1s' })).ok, 25, 40);
  });
});

describe('a hang', () => {
  /** How long a steady flow of calls into a hang goes on, before the first is refused. */
  async function timeToCutOff({ send }) {
    const startedAt = performance.now();
    while (send().length > 0 && performance.now() - startedAt < 1000) await tick(5);
    return performance.now() - startedAt;
  }

  test.each([20, 250, 600])(
    'is cut off after the usual %d ms, and before the first timeout',
    async (usual) => {
      const made = await adaptiveCircuit({ timeout: 1000 });
      await made.succeedAfter(usual, 3);
      expectWithin(await timeToCutOff(made), Math.max(400, 1.25 * usual), 950);
    },
  );

  test('opens the circuit before a long timeout has passed', async () => {
    const { circuit, dep, run } = await against({}, { timeout: '10s' });
    await run(10, 2);
    Object.assign(dep, { hangs: true, calls: 0 });
    await run(10, 9);
    expectWithin(dep.calls, 30, 70);
    expect(circuit.state).not.toBe('closed');
    expect(circuit.snapshot()).not.toHaveProperty('limit');
  });
});

describe('no call is refused', () => {
  async function usual() {
    const made = await adaptiveCircuit({ timeout: 1000, ...NEVER_OPENS });
    await made.succeedAfter(100);
    return made;
  }

  test('for two late calls in a row, which may be chance', async () => {
    const { send } = await usual();
    send(2);
    await tick(950);
    expect(send()).toHaveLength(1);
  });

  test('before the first answer has shown what is usual', async () => {
    const { send } = await adaptiveCircuit({ timeout: 1000 });
    send(5);
    await tick(950);
    expect(send()).toHaveLength(1);
  });

  test('for a few calls that hang with no timeout', async () => {
    const { send } = await usual();
    send(5, { timeout: false });
    await tick(60_000);
    expect(send()).toHaveLength(1);
  });

  test.each([
    ['succeeded', (call) => call.succeed()],
    ['failed after the usual time', (call) => call.fail()],
  ])('for late calls, once a later one has %s', async (_, end) => {
    const { send } = await usual();
    const calls = send(5);
    await tick(100);
    await end(calls[4]);
    await tick(800);
    expect(send()).toHaveLength(1);
  });

  test.each([
    ['were aborted', new DOMException('gone', 'AbortError')],
    ['got a 429', httpError(429)],
    ['failed at once', httpError(503)],
  ])('on account of calls that %s, and so never queued', async (_, error) => {
    const { send } = await usual();
    for (const call of send(4).slice(0, 2)) await call.fail(error);
    await tick(900);
    expect(send()).toHaveLength(1);
  });

  test('where one call in five hangs among quick ones', async () => {
    const { circuit, events } = await adaptiveCircuit({ timeout: 1000 });
    let calls = 0;
    await load(() => circuit.execute(() => (++calls % 5 ? sleep(30, 'ok') : never())), 50, 5);
    expect([circuit.snapshot().totals.refused, limitEvents(events)]).toEqual([0, []]);
  });
});
