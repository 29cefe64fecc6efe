import { describe, expect, test } from 'vitest';
import {
  adaptiveCircuit,
  against,
  expectWithin,
  limitEvents,
  NEVER_OPENS,
} from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { sleep } from '../support/calls.js';
import { httpError, load } from '../support/load.js';

describe('a full pool', () => {
  test('is found from its quick errors, without opening', async () => {
    const { circuit, run, events } = await against({ workers: 5, queue: 2, serviceMs: 200 });
    await run(50, 4);
    const counts = await run(50, 8);
    expect(counts.ok).toBeGreaterThan(190);
    expect(counts[503]).toBeLessThan(25);
    expect(circuit.snapshot().limit).toEqual({ concurrency: expect.closeTo(7, -0.5) });
    expect(limitEvents(events)).toMatchObject([
      { trigger: 'shedding', reason: expect.stringContaining('reject') },
    ]);
  });

  test.each([5, 20])('of %d gets a first limit near its size', async (workers) => {
    const { run, events } = await against({ workers, queue: 0, serviceMs: 200 });
    await run(10 * workers, 2);
    expectWithin(limitEvents(events)[0].limit.concurrency / workers, 0.5, 1.4);
  });

  test.each([
    ['shrinks', 4],
    ['grows', 16],
  ])('is followed when it %s', async (_, workers) => {
    const { dep, run } = await against({ workers: 8, queue: 0, serviceMs: 400 });
    await run(50, 6);
    dep.workers = workers;
    await run(50, 10);
    const counts = await run(50, 10);
    expectWithin(counts.ok / (25 * workers), 0.7, 1);
    expectWithin((counts[503] ?? 0) / counts.ok, 0, 0.2);
  });

  test('is no longer limited once the load has been gone for a while', async () => {
    const { run, limit } = await against({ workers: 5, queue: 0, serviceMs: 100 });
    await run(100, 3);
    await run(5, 4);
    expect(limit()).toBeDefined();
    await run(5, 3);
    expect(limit()).toBeUndefined();
  });

  test('does not stay limited by calls that never end', async () => {
    const pool = { workers: 5, queue: 0, serviceMs: 100 };
    const { run, send } = await against(pool, { timeout: false });
    await run(100, 3);
    await tick(200);
    send(20);
    await tick(4000);
    expect(send()).toHaveLength(0);
    await tick(10_000);
    expect(send()).toHaveLength(1);
  });
});

describe('where successes take 100 ms, no limit comes of', () => {
  const endings = {
    '.': () => sleep(100, 'ok'),
    q: () => sleep(2).then(() => Promise.reject(httpError(503))),
    s: () => sleep(70).then(() => Promise.reject(httpError(504))),
    a: () => Promise.reject(new DOMException('gone', 'AbortError')),
  };

  test.each([
    ['a few quick errors', `${'.q'.repeat(5)}${'.'.repeat(190)}`],
    ['quick errors for fewer than one call in ten', 'q...........'],
    ['errors that take most of that time', '.s.'],
    ["the callers' own aborts", '.aa'],
  ])('%s', async (_, pattern) => {
    const { circuit, events, succeedAfter } = await adaptiveCircuit(NEVER_OPENS);
    await succeedAfter(100);
    let calls = 0;
    await load(() => circuit.execute(endings[pattern[calls++ % pattern.length]]), 50, 4);
    expect(events).toEqual([]);
  });

  // In this pattern, the quick errors do meet the most calls in flight, as at a full pool.
  test('quick errors among as many slow ones, beyond trials that cost little', async () => {
    const { circuit } = await adaptiveCircuit(NEVER_OPENS);
    let calls = 0;
    const work = () => circuit.execute(endings['.q.s.'[calls++ % 5]]);
    expect((await load(work, 50, 20)).ok).toBeGreaterThan(0.97 * 600);
  });
});

test.each([429, 503])('a %i that comes at any load costs no other call', async (status) => {
  const { circuit } = await adaptiveCircuit();
  let calls = 0;
  const work = () => (++calls % 4 ? sleep(200, 'ok') : Promise.reject(httpError(status)));
  const run = (seconds) => load(() => circuit.execute(work), 50, seconds);
  await run(20);
  // Three in four of 500 calls are good, and a few of them are still in flight.
  expect((await run(10)).ok).toBeGreaterThan(355);
});
