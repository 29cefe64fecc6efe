import { describe, expect, test } from 'vitest';
import { expectWithin, NEVER_OPENS } from '../support/adaptive.js';
import { succeed } from '../support/calls.js';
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

  test.each([
    [190, 0, 0],
    [230, 0, 1],
    [230, 8000, 1],
    [230, 10_000, 0],
  ])('to %d ms, %d ms after a live call, limit it %d times', async (ms, later, times) => {
    const job = await steady(100);
    await succeed(job.circuit);
    await job.run(1, later);
    await job.slowTo(ms, 5);
    expect(job.eventsOf('limited')).toHaveLength(times);
  });

  test.each([
    ['by half at most', 100, 3000, undefined, [10, 10]],
    ['by less for a shorter delay', 100, 330, undefined, [12, 14]],
    ['by a fifth at least', 1000, 1250, 2000, [16, 16]],
  ])('cut the window %s', async (_, usual, ms, timeout, [least, most]) => {
    const job = await steady(usual, timeout);
    await job.slowTo(ms);
    const [{ limit }] = job.eventsOf('limited');
    expect(Object.keys(limit)).toEqual(['concurrency']);
    expectWithin(limit.concurrency, least, most);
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
  ])(
    'gets its load back after half has not helped: %d ms to %d',
    async (usual, ms, timeout, least) => {
      const job = await steady(usual, timeout);
      const calls = await job.slowTo(ms, 25);
      expectWithin(Math.min(...calls.map(({ load }) => load)), least / 2, 10);
      expect(peakOf(calls.slice(-20))).toBe(20);
      expect([job.eventsOf('limited').length, job.limit()]).toEqual([1, undefined]);
    },
  );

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
    expectWithin(Math.max(...loads), 3 * workers, 5 * workers + 1);
    expect(job.eventsOf('unlimited')).toEqual([]);
  });

  test('is not taken for a slow one where half the load is a third quicker', async () => {
    const job = await steady(100);
    job.dep.answer = ({ load }) => ({ ms: 100 * load + 900 * Number(load > 5) });
    await job.run(20, 15_000);
    expect(job.eventsOf('limited')).toHaveLength(1);
    expect(job.eventsOf('unlimited')).toEqual([]);
  });

  test('gets about a tenth more in each round once its queue is gone, and then ever more', async () => {
    const job = await steady(100);
    job.dep.answer = () => ({ ms: job.limit() ? 100 : 400 });
    while (!job.limit()) await job.run(20, 100);
    await job.run(20, 500);
    const sizes = [job.limit().concurrency];
    for (let i = 0; i < 3; i++) await job.run(100, 400).then(() => sizes.push(job.dep.load));
    expectWithin(sizes[1] / sizes[0], 1.2, 1.9);
    expect(sizes[3] / sizes[2]).toBeGreaterThan(sizes[1] / sizes[0]);
  });
});
