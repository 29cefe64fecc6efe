import { describe, expect, test } from 'vitest';
import { expectWithin, NEVER_OPENS } from '../support/adaptive.js';
import { jobAgainst, peakOf } from '../support/jobs.js';

/** Twenty workers, whose answers have taken `usual` ms for some rounds. */
async function steady(usual, timeout = 3_600_000) {
  const job = await jobAgainst(() => ({ ms: usual }), { ...NEVER_OPENS, timeout });
  await job.run(20, 4 * usual);
  const slowTo = (ms, rounds = 4) => ((job.dep.answer = () => ({ ms })), job.run(20, rounds * ms));
  return { ...job, slowTo };
}

/** Serves `workers` calls in 100 ms, and takes longer in proportion for more. */
const queueing =
  (workers) =>
  ({ load }) => ({ ms: Math.round(100 * Math.max(1, load / workers)) });

describe('answers that get slower', () => {
  test.each([
    ['two thirds of their time', 100, 270, 330, undefined],
    ['25 ms', 5, 28, 33, undefined],
    ['a fifth of what the timeout leaves', 100, 190, 210, 600],
  ])('limit a job once the delay is over %s', async (_, usual, harmless, delayed, timeout) => {
    const job = await steady(usual, timeout);
    await job.slowTo(harmless);
    expect(job.eventsOf('limited')).toEqual([]);
    await job.slowTo(delayed);
    expect(job.eventsOf('limited')).toMatchObject([
      { trigger: 'lateness', reason: 'answers get slower with more calls at once' },
    ]);
  });

  test('cut the window, and by half at most', async () => {
    const job = await steady(100);
    await job.slowTo(3000);
    const [{ limit }] = job.eventsOf('limited');
    expect(Object.keys(limit)).toEqual(['concurrency']);
    expectWithin(limit.concurrency, 10, 16);
  });

  test.each([
    ['one in four is as quick as ever', 100],
    ['the quickest are delayed by little of what the others take', 400],
  ])('do not limit it if %s', async (_, quick) => {
    const job = await steady(100);
    job.dep.answer = ({ number }) => ({ ms: number % 4 ? 2000 : 100 });
    await job.run(4, 20_000);
    job.dep.answer = ({ number }) => ({ ms: number % 4 ? 2000 : quick });
    await job.run(4, 20_000);
    await job.run(0, 2000);
    expect(await job.room()).toBeGreaterThan(20);
  });

  test('do not limit a job that makes one call at a time', async () => {
    const job = await jobAgainst(({ number }) => ({ ms: number < 20 ? 10 : 500 }));
    await job.run(1, 8000);
    await job.run(0, 500);
    expect(await job.room()).toBe(8);
  });

  test.each([
    [280, 60, 100],
    [350, 15, 40],
  ])(
    'to %d ms for most calls, of 1100, let the window grow to %d or more',
    async (ms, ...bounds) => {
      const job = await jobAgainst(() => ({ ms: 100 }), { ...NEVER_OPENS, timeout: 1100 });
      await job.run(4, 400);
      job.dep.answer = ({ number }) => ({ ms: number % 4 ? ms : 100 });
      expectWithin(peakOf(await job.run(100, 1000)), bounds[0], bounds[1]);
      expect(job.limit()).toBeUndefined();
    },
  );
});

describe('a dependency that is slower at any load', () => {
  test.each([
    [100, 3000, undefined, 10],
    [1000, 1250, 2000, 8],
  ])('gets its load back: %d ms to %d', async (usual, ms, timeout, least) => {
    const job = await steady(usual, timeout);
    const calls = await job.slowTo(ms, 25);
    expectWithin(Math.min(...calls.map(({ load }) => load)), least / 2, 20);
    expect(peakOf(calls.slice(-20))).toBe(20);
    expect(job.limit()).toBeUndefined();
  });

  test('is found to be so by a job that cannot halve its load', async () => {
    const job = await jobAgainst(({ number }) => ({ ms: number < 20 ? 10 : 500 }));
    const calls = await job.run(2, 20_000);
    expect(job.eventsOf('unlimited')).toHaveLength(1);
    expect(peakOf(calls.slice(-4))).toBe(2);
  });
});

describe('a dependency that queues', () => {
  test.each([2, 4, 10])('keeps its %d workers busy, with a short queue', async (workers) => {
    const job = await jobAgainst(queueing(workers));
    await job.run(100, 6000);
    const loads = (await job.run(100, 6000)).map(({ load }) => load);
    expectWithin(Math.min(...loads), workers, 3 * workers);
    expectWithin(Math.max(...loads), workers + 1, 5 * workers + 1);
    expect(job.eventsOf('unlimited')).toEqual([]);
  });

  test('is not taken for a slow one where half the load is a third quicker', async () => {
    const job = await steady(100);
    job.dep.answer = ({ load }) => ({ ms: 100 * load + 900 * Number(load > 5) });
    await job.run(20, 15_000);
    expect(job.eventsOf('limited')).toHaveLength(1);
    expect(job.eventsOf('unlimited')).toEqual([]);
  });
});
