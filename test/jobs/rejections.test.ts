import { describe, expect, test } from 'vitest';
import { expectWithin, NEVER_OPENS } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, fail, never, outcomeOf, succeed } from '../support/calls.js';
import { CAN_WAIT, jobAgainst, peakOf, servedOf } from '../support/jobs.js';
import { httpError } from '../support/load.js';

const healthy = () => ({ ms: 100 });

/** Turns away at once what it has no slot for. */
function pool(slots) {
  const busyUntil: number[] = [];
  return ({ at }) => {
    if (busyUntil.filter((until) => until > at).length >= slots) return { ms: 1, status: 503 };
    busyUntil.unshift(at + 100);
    busyUntil.length = Math.min(busyUntil.length, slots);
    return { ms: 100 };
  };
}

/** Fails the calls that the pattern marks with an `x`, and all after it succeed. */
const following =
  (pattern, after = 0) =>
  ({ number }) => ({ ms: 100, status: pattern[number - after - 1] === 'x' && 503 });

/** Fails a share of the calls, evenly and no quicker than it serves the others. */
function failing(shareAt: (load: number) => number) {
  let owed = 0;
  return ({ load }) => {
    const fails = (owed += shareAt(load)) >= 1;
    owed -= Number(fails);
    return { ms: 100, status: fails && 503 };
  };
}

describe('a run of failures', () => {
  const calm = '.'.repeat(200);
  const flaky = 'x...........'.repeat(17);

  test.each([
    ['one among successes', calm + 'x', 0],
    ['two that are far apart', calm + 'x.........x', 0],
    ['three in a row', calm + 'xxx', 1],
    ['every other call', calm + 'x.x.x', 1],
    ['three before anything is known', 'xxx', 0],
    ['six before anything is known', 'xxxxxx', 1],
    ['two where failures are usual', flaky + 'xx', 0],
    ['five where failures are usual', flaky + 'xxxxx', 1],
    ['three once failures are no longer usual', flaky + calm.repeat(10) + 'xxx', 1],
  ])('of %s', async (_, pattern, limits) => {
    const job = await jobAgainst(following(pattern));
    await job.run(6, (100 * pattern.length) / 6 + 300);
    expect(job.eventsOf('limited')).toMatchObject(
      Array(limits).fill({ trigger: 'shedding', reason: 'calls are being rejected' }),
    );
  });

  test.each([
    ['8 and a third of the window', 'x'.repeat(19), true],
    ['fewer', 'x'.repeat(17), false],
    ['as many with a success among them', `${'x'.repeat(10)}.${'x'.repeat(10)}`, false],
  ])('in no order limits the job or not: %s', async (_, pattern, isLimited) => {
    const job = await jobAgainst(healthy);
    await job.run(16, 400);
    await job.run(0, 100);
    const calls = Array.from({ length: 80 }, () => begin(job.circuit, CAN_WAIT));
    for (const [i, mark] of pattern.split('').entries()) {
      const call = calls[(i % 2) * 16 + Math.floor(i / 2)];
      await (mark === 'x' ? call.fail() : call.succeed());
    }
    await tick();
    expect(job.limit() !== undefined).toBe(isLimited);
  });

  test('limits the job even if a later call has been answered first', async () => {
    const job = await jobAgainst(healthy);
    const calls = Array.from({ length: 8 }, () => begin(job.circuit, CAN_WAIT));
    await calls[7].succeed();
    for (const call of calls.slice(0, 7)) await call.fail();
    expect(await job.room()).toBe(1);
  });

  test('of a small job is not followed by another slow start', async () => {
    const job = await jobAgainst(healthy);
    await job.run(5, 1000);
    await job.run(0, 100);
    for (let i = 0; i < 4; i++) await begin(job.circuit, CAN_WAIT).fail();
    expectWithin(peakOf(await job.run(40, 800)), 4, 6);
  });

  test('cuts the window to the calls in flight, which soon regains its load and then waits', async () => {
    const job = await jobAgainst(healthy);
    await job.run(20, 1500);
    await job.run(0, 100);
    const calls = Array.from({ length: 16 }, () => begin(job.circuit, CAN_WAIT));
    for (const call of calls.slice(0, 3)) await call.fail();
    await job.run(60, 0);
    expect([job.dep.load, job.limit()]).toEqual([0, { concurrency: 13 }]);
    for (const call of calls.slice(3)) await call.succeed();
    await tick();
    expect(job.dep.load).toBe(13);
    expectWithin(peakOf(await job.run(60, 350)), 19, 21);
  });

  test('that stops nearly all calls for a moment is followed by another slow start', async () => {
    const job = await jobAgainst(healthy);
    await job.run(20, 1000);
    job.dep.answer = () => ({ ms: 1, status: 503 });
    await job.run(20, 150);
    expect(job.limit()).toEqual({ concurrency: 1 });
    job.dep.answer = healthy;
    expect(peakOf(await job.run(80, 800))).toBe(80);
  });
});

describe('a dependency with a fixed number of slots', () => {
  test.each([1, 3, 12, 30])('has its %d used, with few calls wasted', async (slots) => {
    const job = await jobAgainst(pool(slots));
    await job.run(70, 2000);
    const rounds = Math.ceil(600 / slots);
    const calls = await job.run(70, 100 * rounds);
    expectWithin(servedOf(calls) / (slots * rounds), 0.9, 1.02);
    expectWithin(1 - servedOf(calls) / calls.length, 0.003, 0.05);
  });

  test('is found to have more, slowly at first and then ever faster', async () => {
    const job = await jobAgainst(pool(5));
    await job.run(70, 300);
    job.dep.answer = healthy;
    const peaks: number[] = [];
    for (let i = 0; i < 3; i++) peaks.push(peakOf(await job.run(70, 1000)));
    expectWithin(peaks[0], 5, 8);
    expect(peaks[2]).toBeGreaterThan(2 * peaks[1] - peaks[0]);
  });

  test('is not taken to have more by a job that does not fill them', async () => {
    const job = await jobAgainst(pool(6));
    await job.run(20, 300);
    await job.run(3, 15_000);
    await job.run(0, 100);
    expectWithin(await job.room(), 5, 7);
  });
});

describe('a share of failures', () => {
  const lowestOf = (calls) => Math.min(...calls.slice(60).map(({ load }) => load));

  test('of a few in a hundred is let be', async () => {
    const job = await jobAgainst(failing(() => 0.08));
    await job.run(20, 3000);
    expect(job.eventsOf('limited')).toEqual([]);
  });

  test.each([
    [0.12, 17, 17],
    [0.25, 14, 15],
  ])('of %d at any load cuts the window, and then becomes usual', async (share, least, most) => {
    const job = await jobAgainst(failing(() => share));
    await job.run(20, 500);
    expect(job.eventsOf('limited')).toEqual([]);
    const calls = await job.run(20, 5000);
    const [limited, ...more] = job.eventsOf('limited');
    expect([limited.trigger, more, job.limit()]).toEqual(['shedding', [], undefined]);
    expectWithin(limited.limit.concurrency, least, most);
    expectWithin(lowestOf(calls), 13, 15);
    expect(peakOf(calls.slice(-20))).toBe(20);
  });

  test.each([
    ['is no reason for a second cut after a short calm', 1000, 1],
    ['is one again after a long calm', 10_000, 2],
  ])('that has become usual %s', async (_, calmMs, cuts) => {
    const job = await jobAgainst(failing(() => 0.14));
    await job.run(20, 3000);
    job.dep.answer = healthy;
    await job.run(20, calmMs);
    job.dep.answer = failing(() => 0.14);
    await job.run(20, 1500);
    const limits = job.eventsOf('limited').map(({ limit }) => limit.concurrency);
    expect(limits).toEqual(Array(cuts).fill(17));
  });

  test.each([
    ['by a cut of a fifth', (load) => Math.max(0, 1 - 16 / load), 14, 18],
    ['only by several cuts', (load) => (load > 17 ? 0.29 : load > 10 ? 0.12 : 0), 8, 12],
  ])('that is ended %s keeps the window there', async (_, shareAt, least, most) => {
    const job = await jobAgainst(failing(shareAt));
    await job.run(20, 3500);
    expectWithin(job.limit().concurrency, least, most);
    expect(job.eventsOf('unlimited')).toEqual([]);
  });

  test.each([
    [150, 1],
    [250, 8],
  ])('of a job of one call at a time leaves, after %d, a window of %d', async (calls, size) => {
    const job = await jobAgainst(failing(() => 0.2));
    await job.run(1, 100 * calls);
    await job.run(0, 100);
    expectWithin(await job.room(), size, size + 1);
  });

  test('that is judged over a large window waits for its slow answers', async () => {
    const job = await jobAgainst(healthy);
    await job.run(150, 900);
    job.dep.answer = ({ number }) => (number % 14 ? { ms: 100 } : { ms: 10, status: 503 });
    await job.run(150, 600);
    expect(job.eventsOf('limited')).toEqual([]);
  });
});

describe('when a call that cannot wait fails beside a job', () => {
  async function busy(answer: any = healthy, workers = 20) {
    const job = await jobAgainst(answer);
    await job.run(workers, 1550);
    return job;
  }

  test('the job gives up a tenth and one, until 40 such calls have succeeded', async () => {
    const job = await busy();
    await fail(job.circuit);
    await job.run(20, 100);
    expect(job.limit()).toEqual({ concurrency: 17 });
    await succeed(job.circuit, 39);
    await fail(job.circuit, 5, new DOMException('left', 'AbortError'));
    expect(peakOf(await job.run(20, 1500))).toBe(17);
    await succeed(job.circuit, 2);
    expect(peakOf(await job.run(20, 1500))).toBe(20);
  });

  test('it takes the room back once there has been no such call for 10 s', async () => {
    const job = await busy(() => ({ ms: 200 }), 10);
    await fail(job.circuit);
    await fail(job.circuit);
    expect(peakOf(await job.run(10, 9900))).toBe(8);
    expect(peakOf(await job.run(10, 4000))).toBe(10);
  });

  test('it does not give way to a timeout, which its own answers would show', async () => {
    const job = await busy();
    void outcomeOf(job.circuit.execute(never, { timeout: 10 }));
    await job.run(20, 300);
    expect(job.eventsOf('limited')).toEqual([]);
  });

  test.each([
    ['as often as its own calls do', 12, undefined],
    ['more often', 1, { concurrency: 17 }],
  ])('and those fail %s, its limit is %j', async (_, successes, limit) => {
    const job = await busy(failing(() => 0.08));
    for (let i = 0; i < 8; i++) await fail(job.circuit).then(() => succeed(job.circuit, successes));
    await job.run(20, 100);
    expect(job.limit()).toEqual(limit);
  });

  test.each([
    ['are not limited while the job can give way', 20, 20],
    ['are limited if the job has only one call in flight', 1, 0],
  ])('such calls %s', async (_, workers, admitted) => {
    const job = await busy(healthy, workers);
    await Promise.all([job.circuit.execute(job.work), tick(100)]);
    await fail(job.circuit, 15, httpError(503));
    const calls = Array.from({ length: 20 }, () => begin(job.circuit));
    expect(calls.filter(({ started }) => started)).toHaveLength(admitted);
  });
});

describe('an item that always fails', () => {
  const RETRY = { ...CAN_WAIT, retry: { attempts: 8, delay: 150, maxDelay: 150, jitter: false } };
  const broken = () => Promise.reject(httpError(500));

  test.each([
    ['does not open the circuit if later calls have succeeded', 'later', 0],
    ['opens it if only earlier ones have, however late', 'earlier', 1],
  ])('%s', async (_, which, openings) => {
    const job = await jobAgainst(healthy, {});
    const other = () => void job.circuit.execute(job.work, CAN_WAIT);
    if (which === 'earlier') other();
    void outcomeOf(job.circuit.execute(broken, RETRY));
    if (which === 'later') other();
    await tick(750);
    expect(job.eventsOf('opened')).toHaveLength(openings);
  });

  test('does not shrink the window, though no other call is made', async () => {
    const job = await jobAgainst(healthy);
    void outcomeOf(job.circuit.execute(broken, RETRY));
    await tick(2000);
    expect(await job.room()).toBe(8);
  });

  test.each([
    [2, 8],
    [3, 1],
  ])('and is one of %d leaves a window of %d', async (items, size) => {
    const job = await jobAgainst(healthy, NEVER_OPENS);
    for (let i = 0; i < items; i++) void outcomeOf(job.circuit.execute(broken, RETRY));
    await tick(200);
    void job.circuit.execute(() => 'ok', CAN_WAIT);
    await tick(2000);
    expect(await job.room()).toBe(size);
  });
});
