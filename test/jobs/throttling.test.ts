import { describe, expect, test } from 'vitest';
import { expectWithin } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, fail, succeed } from '../support/calls.js';
import { CAN_WAIT, errorOf, gapsOf, jobAgainst, servedOf } from '../support/jobs.js';

const accepts = () => ({ ms: 1 });
const tooMany = (retryAfter?) => errorOf({ status: 429, retryAfter });

/** A token bucket that holds a fifth of a second's calls. */
function bucket(perSecond) {
  const size = Math.max(1, perSecond / 5);
  let [tokens, filledAt] = [size, 0];
  return ({ at }) => {
    tokens = Math.min(size, tokens + ((at - filledAt) * perSecond) / 1000);
    filledAt = at;
    return tokens >= 1 ? (tokens--, { ms: 1 }) : { ms: 1, status: 429 };
  };
}

/** So many calls in each fixed window, whose end a 429 tells. */
function fixedWindow(quota, seconds) {
  const used: number[] = [];
  return ({ at }) => {
    const window = Math.floor(at / 1000 / seconds);
    if ((used[window] = (used[window] ?? 0) + 1) <= quota) return { ms: 1 };
    return { ms: 1, status: 429, retryAfter: Math.ceil((window + 1) * seconds - at / 1000) };
  };
}

/** A job that has been using a quota of 10 calls a second. */
async function throttled() {
  const job = await jobAgainst(bucket(10));
  await job.run(5, 10_000);
  return job;
}

describe('a job that meets 429s', () => {
  test('goes on near the rate that was accepted, and says so', async () => {
    const job = await throttled();
    expect(job.eventsOf('limited')).toMatchObject([
      { trigger: 'throttling', reason: 'the dependency asks for fewer calls' },
    ]);
    expectWithin(job.limit().rate, 7, 13);
  });

  test('is not slowed by a single one', async () => {
    const job = await jobAgainst(({ number }) => ({ ms: 100, status: number === 30 && 429 }));
    expect((await job.run(1, 5950)).length).toBe(60);
  });

  test("takes a burst that was accepted for one second's quota", async () => {
    const job = await jobAgainst(({ number }) => ({ ms: 1, status: number > 20 && 429 }));
    await job.run(1, 30);
    expectWithin(job.limit().rate, 14, 20);
  });

  test('keeps little of the time that it does not use', async () => {
    const job = await throttled();
    await job.run(0, 5000);
    expectWithin(await job.room(), 1, 4);
  });

  test('sends ever more rarely while nothing is accepted, down to once a minute', async () => {
    const job = await jobAgainst(() => ({ ms: 1, status: 429 }));
    const calls = await job.run(1, 600_000);
    expect(calls.length).toBeLessThan(40);
    expectWithin(gapsOf(calls).at(-1), 30_000, 60_100);
  });

  test('tells a call whose maxWait ends how much of a Retry-After is left', async () => {
    const job = await jobAgainst(accepts);
    await begin(job.circuit, CAN_WAIT).fail(tooMany(600));
    const call = begin(job.circuit, { maxWait: 200 });
    await tick(200);
    expect(call.started).toBe(false);
    expect(await call.outcome).toMatchObject({ name: 'ThrottledError', retryAfterMs: 599_800 });
  });

  test('is paused by those of live calls, which are not limited themselves', async () => {
    const job = await jobAgainst(() => ({ ms: 100 }));
    await job.run(1, 2950);
    job.dep.answer = () => ({ ms: 1, status: 429, retryAfter: 3 });
    expect(await fail(job.circuit, 6, tooMany(3))).toMatchObject({ status: 429 });
    expectWithin((await job.run(1, 2900)).length, 0, 3);
    expect(await succeed(job.circuit)).toBe('ok');
  });
});

describe('a quota', () => {
  test.each([
    [0.2, 600],
    [10, 40],
    [50, 12],
  ])('of %d a second is used well, with few 429s', async (perSecond, seconds) => {
    const job = await jobAgainst(bucket(perSecond));
    await job.run(10, 500 * seconds);
    const calls = await job.run(10, 1000 * seconds);
    expectWithin(servedOf(calls) / (perSecond * seconds), perSecond < 1 ? 0.5 : 0.8, 1.05);
    expect(1 - servedOf(calls) / calls.length).toBeLessThan(perSecond < 1 ? 0.2 : 0.08);
    expect(job.eventsOf('unlimited')).toEqual([]);
  });

  test.each([
    [10, 40],
    [40, 10],
  ])('is followed from %d to %d a second', async (before, after) => {
    const job = await jobAgainst(bucket(before));
    await job.run(10, 10_000);
    job.dep.answer = bucket(after);
    await job.run(10, 20_000);
    const calls = await job.run(10, 5000);
    expectWithin(calls.length / (5 * after), 0.75, 1.15);
  });

  test.each([
    [40, 10],
    [20, 60],
  ])('of %d in each fixed window of %d s is used in full', async (quota, seconds) => {
    const job = await jobAgainst(fixedWindow(quota, seconds));
    await job.run(1, 4000 * seconds - 1);
    const calls = await job.run(1, 5000 * seconds);
    expect(servedOf(calls)).toBe(5 * quota);
    // In each window, one call meets the end of the quota, and two test its hint.
    expect(calls.length - servedOf(calls)).toBeLessThanOrEqual(5 * 3);
  });
});
