import { describe, expect, it } from 'vitest';
import { seeded } from '../../bench/drills/world.js';
import { callerOf } from '../../bench/jobs/callers.js';
import { overTimeout, timeoutAlone } from '../../bench/jobs/contestants.js';
import { GIVEN } from '../../bench/jobs/given.js';
import { leastOf, steadySeconds } from '../../bench/jobs/least.js';
import { play } from '../../bench/jobs/play.js';
import { server } from '../../bench/jobs/server.js';
import { itemOf } from '../../bench/jobs/luck.js';
import { missesOf } from '../../bench/jobs/targets.js';
import { FIRST_SEED, generatedTrial } from '../../bench/jobs/trials.js';
import { job, type Job } from '../../bench/jobs/workload.js';
import { inVirtualTime } from '../../bench/virtual-time.js';

const retryingAtOnce = overTimeout((timed) => {
  const patient = (work, left = 9) =>
    timed(work).catch((error) => (left ? patient(work, left - 1) : Promise.reject(error)));
  return { patient };
});

const played = (workload, contestant) => play(workload, callerOf(workload, 10), contestant, 1);

describe('the least time', () => {
  it.each([
    ['healthy, all at once', 0.2 + 2],
    ['one in ten fails', (3000 * 0.3) / 20 / 0.9 + 3],
    ['an outage of 45 s', (6000 * 0.1) / 20 + 45 + 1],
    ['a server that sheds, all at once', (5000 * 0.1) / 20 + 1],
    ['slow calls on a quota', 1000 / 5 + 40],
    ['live calls beside a job, on a small server', 6000 / (100 - 40) + 1],
    ['live calls beside a job, on a quota', 6000 / (100 - 40) + 1],
  ])('is the same by formula and attempt by attempt: %s', (name, seconds) => {
    expect(steadySeconds(GIVEN[name])).toBeCloseTo(seconds, 6);
    expect(Math.abs(leastOf(GIVEN[name], 1).seconds / seconds - 1)).toBeLessThan(0.02);
  });

  it.each([
    ['a burst', { quota: { limit: 60, seconds: 60, burst: 100 } }, 150],
    ['a fixed minute', { quota: { limit: 100, seconds: 60 } }, 120],
    ['rests between slices', { size: 50, restMs: 3000 }, 12],
  ])('allows for %s', (_, fields, seconds) => {
    expect(leastOf(job({ items: 250, ms: 1, ...fields }), 1).seconds).toBeCloseTo(seconds, 1);
  });

  it.each([
    ['a pool', { size: 20 }],
    ['slices', { size: 50, restMs: 200 }],
    ['all at once', {}],
  ])('is what instant retries take where nothing is limited: %s', async (_, caller) => {
    const troubles = { tail: 1, failure: 0.1, hang: 0.01, hopeless: 0.01, timeoutMs: 1000 };
    const workload = job({ items: 1000, ms: 100, ...troubles, ...caller });
    const least = leastOf(workload, 1);
    const { calls, served, attempts, seconds } = await played(workload, retryingAtOnce);

    expect(seconds + 1).toBeCloseTo(least.seconds, 6);
    expect(attempts - served).toBe(least.failures);
    expect(least.failures).toBeGreaterThan(90);
    expect(served).toBe(calls);
    expect(calls).toBeGreaterThan(975);
    expect(calls).toBeLessThan(1000);
  });
});

describe('the dependency', () => {
  it.each([
    ['workers and a queue', { workers: 10, queue: 5 }, 15],
    ['a burst', { quota: { limit: 600, seconds: 60, burst: 40 } }, 40],
    ['a fixed minute', { quota: { limit: 70, seconds: 60 } }, 70],
  ])('serves as much of one burst as it has room for: %s', async (_, fields, served) => {
    const tally = await played(job({ items: 100, ...fields }), timeoutAlone);
    expect(tally).toMatchObject({ calls: 100, attempts: 100, served });
  });

  it('says in Retry-After when the minute ends', async () => {
    const workload = job({ items: 2, quota: { limit: 1, seconds: 60, retryAfter: true } });
    const error = await inVirtualTime(seeded(1), async (clock) => {
      const attempt = server(workload);
      await clock.runUntil(17_500);
      const both = Promise.all([0, 1].map((i) => attempt(itemOf(workload, 1, i)))).catch((e) => e);
      await clock.runUntil(18_000);
      return both;
    });
    expect(error).toMatchObject({ status: 429, headers: { 'retry-after': '43' } });
  });
});

it('settles promises between virtual timers, and puts the real ones back', async () => {
  const real = [setTimeout, performance.now, Date.now, Math.random];
  const seen: unknown[] = [];
  await inVirtualTime(seeded(1), async (clock) => {
    setTimeout(() => seen.push(Date.now()), 20);
    setTimeout(async () => {
      for (let i = 0; i < 50; i++) await Promise.resolve();
      seen.push('settled');
    }, 10);
    setTimeout(() => seen.push(performance.now()), 10);
    clearTimeout(setTimeout(() => seen.push('cleared'), 5));
    await clock.runUntil(20);
  });
  expect(seen).toEqual(['settled', 10, 20]);
  expect([setTimeout, performance.now, Date.now, Math.random]).toEqual(real);
});

it('allows a job to waste 15 attempts per 100 items, or 5 beyond those that had to fail', () => {
  expect(missesOf('jobs', { lost: 0, time: 1.3, wasted: 15, unavoidable: 0 })).toEqual([]);
  expect(missesOf('jobs', { lost: 0.1, time: 1.4, wasted: 26, unavoidable: 20 })).toEqual([
    'lost 0.1 > 0',
    'time 1.4 > 1.3',
    'wasted 26 > 25',
  ]);
});

it('generates jobs that repeat for a seed, and can end within the hour that they may wait', () => {
  for (let seed = FIRST_SEED.tuning; seed <= 40; seed++) {
    const { name, workload } = generatedTrial(seed);
    expect(generatedTrial(seed).name).toBe(name);
    if (workload.group === 'harmless') continue;
    expect(1.5 * leastOf(workload as Job, seed).seconds, name).toBeLessThan(3600);
  }
});
