import { describe, expect, test } from 'vitest';
import { expectWithin } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, fail, succeed } from '../support/calls.js';
import { CAN_WAIT, errorOf, gapsOf, jobAgainst, servedOf } from '../support/jobs.js';

const accepts = () => ({ ms: 1 });
const tooMany = (retryAfter?) => errorOf({ status: 429, retryAfter });

/** Gives the next call a 429, and accepts the rest. */
function throttleNext(dep, retryAfter?) {
  dep.answer = () => ((dep.answer = accepts), { ms: 1, status: 429, retryAfter });
}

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

/** A job that has sent 10 calls a second for 3 s, and has just had its first 429. */
async function throttled(retryAfter?, beside?) {
  const job = await jobAgainst(() => ({ ms: 100 }));
  await job.run(1, 2950);
  await beside?.(job.circuit);
  throttleNext(job.dep, retryAfter);
  await job.run(1, 51);
  return job;
}

describe('after its first 429, a job', () => {
  test('goes on at 95% of the rate that was accepted, and says so', async () => {
    const job = await throttled();
    const [{ trigger, reason, limit }] = job.eventsOf('limited');
    expect([trigger, reason]).toEqual(['throttling', 'the dependency asks for fewer calls']);
    expect(limit).toEqual({ rate: expect.closeTo(9.5, 1) });
    for (const gap of gapsOf(await job.run(1, 500))) expectWithin(gap, 100, 107);
  });

  test('goes on at 85% beside calls that cannot wait', async () => {
    const job = await throttled(undefined, (circuit) => succeed(circuit));
    await job.run(1, 150);
    expect(job.limit().rate).toBeCloseTo(8.5, 1);
  });

  test("takes a burst that was accepted for one second's quota", async () => {
    const job = await jobAgainst(({ number }) => ({ ms: 1, status: number > 20 && 429 }));
    await job.run(1, 30);
    expect(job.limit().rate).toBeCloseTo(19, 1);
  });

  test('speeds up slowly at first, and then steeply', async () => {
    const job = await throttled();
    const rates: number[] = [];
    for (const ms of [1100, 1000, 3000])
      await job.run(1, ms).then(() => rates.push(job.limit().rate));
    expectWithin(rates[0], 9.7, 10.5);
    expectWithin(rates[1], 10.5, 13);
    expectWithin(rates[2], 20, 45);
  });

  test('does not speed up while it sends nothing, and keeps little of the unused time', async () => {
    const job = await throttled();
    await job.run(0, 5000);
    expectWithin(await job.room(), 2, 4);
    expectWithin(job.limit().rate, 9.4, 10);
  });

  test('speeds up more cautiously beside calls that cannot wait, whose number counts too', async () => {
    const job = await throttled(undefined, (circuit) => succeed(circuit));
    await job.run(0, 200);
    await job.room();
    await tick(3000);
    const before = job.limit().rate;
    await succeed(job.circuit, 25);
    expectWithin(job.limit().rate / before, 1.1, 1.6);
  });
});

describe('a pause', () => {
  test('doubles while nothing is accepted, up to a minute', async () => {
    const job = await jobAgainst(() => ({ ms: 0, status: 429 }));
    const gaps = gapsOf(await job.run(1, 300_000));
    expectWithin(gaps[0], 50, 250);
    for (const [i, gap] of gaps.slice(1).entries()) {
      expectWithin(gap - Math.min(60_000, 2 * gaps[i]), -3, 3);
    }
    expectWithin(gaps.at(-1), 60_000, 60_001);
  });

  test('is not made longer by the 429s of calls that were already in flight', async () => {
    const job = await jobAgainst(accepts);
    const calls = Array.from({ length: 8 }, () => begin(job.circuit, CAN_WAIT));
    await tick(10);
    await calls[0].fail(tooMany());
    await tick(500);
    for (const call of calls.slice(1)) await call.fail(tooMany());
    expect(await job.room()).toBeGreaterThan(0);
  });

  test.each([
    [[3], 3000],
    [[3, 1], 3000],
    [[1, 30], 30_000],
    [[600], 60_000],
  ])('for a Retry-After of %j s lasts %d ms, and the limit outlasts it', async (hints, ms) => {
    const job = await jobAgainst(accepts);
    const calls = hints.map(() => begin(job.circuit, CAN_WAIT));
    for (const [i, call] of calls.entries()) await call.fail(tooMany(hints[i]));
    await tick(ms - 1);
    expect(await job.room()).toBe(0);
    await tick(1);
    expect(await job.room()).toBe(1);
  });

  test('is not lengthened by 429s for calls that cannot wait, which go on through it', async () => {
    const job = await jobAgainst(accepts);
    await begin(job.circuit, CAN_WAIT).fail(tooMany());
    for (let i = 0; i < 3; i++) await tick(30).then(() => fail(job.circuit, 1, tooMany()));
    await tick(10);
    expect(await job.room()).toBeGreaterThan(0);
  });

  test('is followed by a slow rate, however many calls that cannot wait were sent in it', async () => {
    const job = await throttled(5);
    await succeed(job.circuit, 50);
    await job.run(1, 5000);
    expectWithin(job.limit().rate, 8, 9.6);
  });

  test('holds after a 429 for the only call that a job has made', async () => {
    const job = await jobAgainst(accepts);
    await tick(3_600_000);
    await begin(job.circuit, CAN_WAIT).fail(tooMany(30));
    expect(await job.room()).toBe(0);
  });

  test('holds even if the limit was about to lift for lack of use', async () => {
    const job = await throttled();
    await job.run(0, 1000);
    for (let i = 0; i < 12; i++)
      await tick(5000).then(() => begin(job.circuit, CAN_WAIT).succeed());
    await tick(1000);
    await begin(job.circuit, CAN_WAIT).fail(tooMany(30));
    await tick(20_000);
    expect(await job.room()).toBe(0);
  });

  test('holds for a call whose maxWait has ended, which is told how long is left', async () => {
    const job = await throttled(5);
    const call = begin(job.circuit, { maxWait: 1000 });
    await tick(1000);
    expect(await call.outcome).toMatchObject({ name: 'ThrottledError', retryAfterMs: 4000 });
  });
});

describe('after its second 429, a job', () => {
  /** It is sent 10 calls a second again, and the rate that it measures is that. */
  async function throttledTwice(retryAfter?, beside?) {
    const job = await throttled(undefined, beside);
    await job.run(1, 2000);
    throttleNext(job.dep, retryAfter);
    while (job.dep.answer !== accepts) await job.run(1, 10);
    const next = async (ms) => (await job.run(1, ms)).map(({ at }) => at - throttledAt);
    const throttledAt = job.dep.calls.at(-1)!.at;
    return { ...job, next };
  }

  test('goes by what was accepted between the two, after a pause of a call or two', async () => {
    const job = await throttledTwice();
    expectWithin(job.limit().rate, 8.5, 9.7);
    expectWithin((await job.next(300))[0], 110, 210);
  });

  test('counts no accepted call less, if that 429 was for a call that cannot wait', async () => {
    const job = await throttled();
    const accepted = (await job.run(1, 1000)).length;
    await fail(job.circuit, 1, tooMany());
    expectWithin(job.limit().rate / 0.95, accepted - 1.1, accepted + 0.1);
  });

  test('pauses for longer beside calls that cannot wait', async () => {
    const job = await throttledTwice(undefined, (circuit) => succeed(circuit));
    expectWithin((await job.next(1000))[0], 400, 800);
  });

  test('starts near the rate that it had reached, if it had to speed up a lot', async () => {
    const job = await throttled();
    await job.run(1, 7000);
    const reached = job.limit().rate;
    throttleNext(job.dep);
    await job.run(1, 30);
    expectWithin(job.limit().rate / reached, 0.55, 0.8);
  });

  test.each([
    ['soon uses most of the room that a Retry-After has left', 3, false, 22, 30],
    ['takes a long one for the end of a fixed window, and goes fast', 5, false, 65, 110],
    ['does not catch up beside calls that cannot wait', 5, true, 3, 5],
  ])('%s', async (_, seconds, isBeside, least, most) => {
    const job = await throttledTwice(seconds, isBeside ? (circuit) => succeed(circuit) : undefined);
    const times = await job.next(1000 * seconds + 450);
    expectWithin(times[0], 1000 * seconds, 1000 * seconds + 2);
    expectWithin(times.length, least, most);
  });

  test('is the first to catch up, since one 429 has measured nothing', async () => {
    const job = await throttled(5);
    expectWithin((await job.run(1, 5450)).length, 4, 5);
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
    expect([servedOf(calls), calls.length]).toEqual([5 * quota, 5 * quota + 5]);
  });
});

describe('a 429 for a call that cannot wait', () => {
  test('pauses the job, and leaves such calls unlimited', async () => {
    const job = await jobAgainst(() => ({ ms: 100 }));
    await job.run(1, 2950);
    expect(await fail(job.circuit, 6, tooMany(3))).toMatchObject({ status: 429 });
    expect(await succeed(job.circuit)).toBe('ok');
    expect((await job.run(1, 3010)).map(({ at }) => at)).toEqual([5950]);
  });

  test('limits such calls themselves once the job has been quiet', async () => {
    const job = await jobAgainst(() => ({ ms: 100 }));
    await job.run(1, 1000);
    await job.run(0, 3000);
    expect(await fail(job.circuit, 6, tooMany(3))).toMatchObject({ name: 'ThrottledError' });
  });

  test('is the only failure of theirs that a job under a quota gives way to', async () => {
    const job = await throttled();
    job.dep.answer = () => ({ ms: 1000 });
    await job.run(5, 600);
    await fail(job.circuit, 10);
    expect(Object.keys(job.limit())).toEqual(['rate']);
  });
});
