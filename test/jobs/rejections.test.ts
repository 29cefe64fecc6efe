import { describe, expect, test } from 'vitest';
import { expectWithin } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, fail, never, outcomeOf, succeed } from '../support/calls.js';
import { CAN_WAIT, jobAgainst, peakOf, servedOf } from '../support/jobs.js';
import { httpError, load, unevenGaps } from '../support/load.js';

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
    ['ten before anything is known', 'x'.repeat(10), 1],
    ['two where failures are usual', flaky + 'xx', 0],
    ['five where failures are usual', flaky + 'xxxxx', 1],
    ['three once failures are no longer usual', flaky + calm.repeat(10) + 'xxx', 1],
  ])('of %s', async (_, pattern, limits) => {
    const job = await jobAgainst(following(pattern));
    await job.run(6, (100 * pattern.length) / 6 + 300);
    expect(job.eventsOf('limited')).toMatchObject(
      Array(limits).fill({ trigger: 'shedding', reason: expect.stringContaining('reject') }),
    );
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
    expectWithin(peakOf(await job.run(70, 1000)), 4, 8);
    expect(peakOf(await job.run(70, 10_000))).toBe(70);
  });

  test('is not taken to have more by a job that does not fill them', async () => {
    const job = await jobAgainst(pool(6));
    await job.run(20, 300);
    await job.run(3, 15_000);
    await job.run(0, 100);
    expectWithin(await job.room(), 3, 7);
  });
});

describe('a share of failures', () => {
  const lowestOf = (calls) => Math.min(...calls.slice(60).map(({ load }) => load));

  test('of a few in a hundred is let be', async () => {
    const job = await jobAgainst(failing(() => 0.08));
    await job.run(20, 3000);
    expect(job.eventsOf('limited')).toEqual([]);
  });

  test.each([0.12, 0.25])('of %d at any load soon becomes usual', async (share) => {
    const job = await jobAgainst(failing(() => share));
    await job.run(20, 8000);
    expect(lowestOf(await job.run(20, 3000))).toBeGreaterThanOrEqual(15);
  });

  test('that a cut of two fifths ends stays low', async () => {
    const job = await jobAgainst(failing((load) => Math.max(0, 1 - 16 / load)));
    await job.run(27, 3500);
    const calls = await job.run(27, 10_000);
    expect(servedOf(calls)).toBeGreaterThan(1200);
    expect(1 - servedOf(calls) / calls.length).toBeLessThan(0.1);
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
  async function busy() {
    const job = await jobAgainst(healthy);
    await job.run(20, 1550);
    return job;
  }

  test('the job gives way where they fill a small server, and later takes the room back', async () => {
    const job = await jobAgainst(pool(12));
    await job.run(20, 3000);
    const live = () => job.circuit.execute(job.work).then(() => 'ok');
    const counts = await load(live, 20, 20, unevenGaps());
    expect(counts.ok / (counts.ok + (counts[503] ?? 0))).toBeGreaterThan(0.9);
    expect(Object.keys(counts)).not.toContain('THROTTLED');
    await job.run(20, 55_000);
    expect(servedOf(await job.run(20, 5000))).toBeGreaterThan(0.85 * 12 * 50);
  });

  test('such calls are not limited while the job can give way', async () => {
    const job = await busy();
    await fail(job.circuit, 15, httpError(503));
    const calls = Array.from({ length: 20 }, () => begin(job.circuit));
    expect(calls.filter(({ started }) => started)).toHaveLength(20);
  });

  test('it does not give way to a timeout, which its own answers would show', async () => {
    const job = await busy();
    void outcomeOf(job.circuit.execute(never, { timeout: 10 }));
    await job.run(20, 300);
    expect(job.eventsOf('limited')).toEqual([]);
  });
});

describe('an item that always fails', () => {
  const RETRY = { ...CAN_WAIT, retry: { attempts: 8, delay: 150, maxDelay: 150, jitter: false } };
  const broken = () => Promise.reject(httpError(500));

  test('refuses no live call', async () => {
    const job = await jobAgainst(healthy, {});
    void outcomeOf(job.circuit.execute(broken, RETRY));
    void job.circuit.execute(job.work, CAN_WAIT);
    await tick(750);
    expect(await succeed(job.circuit, 5)).toBe('ok');
    expect(job.circuit.snapshot()).toMatchObject({ state: 'closed', totals: { refused: 0 } });
  });

  test('does not shrink the window, though no other call is made', async () => {
    const job = await jobAgainst(healthy);
    void outcomeOf(job.circuit.execute(broken, RETRY));
    await tick(2000);
    expect(await job.room()).toBe(8);
  });
});
