import { describe, expect, test } from 'vitest';
import {
  adaptiveCircuit,
  against,
  expectWithin,
  limitEvents,
  NEVER_OPENS,
  throttle,
} from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { succeed } from '../support/calls.js';
import { httpError } from '../support/load.js';

const tooMany = httpError(429);
const comeBackIn = (seconds) => httpError(429, { 'retry-after': String(seconds) });

async function throttled(quota = 20) {
  const made = await adaptiveCircuit(NEVER_OPENS);
  await throttle(made.circuit, quota);
  return made;
}

describe('a quota', () => {
  test('is found, used and left behind', async () => {
    const {
      circuit,
      dep,
      runUnevenly: run,
      events,
    } = await against({ quota: 20 }, { timeout: false });
    await run(50, 5);
    const counts = await run(50, 10);
    expect(counts.ok).toBeGreaterThan(190);
    expect(counts[429] / counts.ok).toBeLessThan(0.15);
    expect(circuit.snapshot().limit).toEqual({ rate: expect.closeTo(20, -1) });
    dep.quota = Infinity;
    await run(50, 10);
    expect(limitEvents(events)).toMatchObject([
      { trigger: 'throttling', reason: 'the dependency asks for fewer calls' },
      { type: 'unlimited' },
    ]);
  });

  test('is found by a circuit with no timeout that has long been healthy', async () => {
    const { circuit, dep, runUnevenly: run } = await against({}, { timeout: false });
    await succeed(circuit, 1100);
    await tick(60_000);
    dep.quota = 20;
    await run(50, 3);
    expect((await run(50, 5)).ok).toBeGreaterThan(90);
    expect(circuit.snapshot().limit).toHaveProperty('rate');
  });

  test.each([
    [2, 10, 60],
    [40, 50, 10],
    [10, 100, 10],
  ])('of %d a second is used well by %d calls a second', async (quota, perSecond, seconds) => {
    const { runUnevenly: run } = await against({ quota });
    await run(perSecond, seconds);
    const counts = await run(perSecond, seconds);
    expectWithin(counts.ok / (quota * seconds), 0.88, 1.05);
    expectWithin((counts[429] ?? 0) / counts.ok, 0, 0.15);
  });

  test.each([
    ['shrinks', 4],
    ['grows', 40],
  ])('is followed when it %s', async (_, quota) => {
    const { dep, runUnevenly: run } = await against({ quota: 20 });
    await run(50, 8);
    dep.quota = quota;
    await run(50, 10);
    const counts = await run(50, 10);
    expectWithin(counts.ok / (10 * quota), 0.85, 1.1);
    expectWithin((counts[429] ?? 0) / counts.ok, 0, 0.25);
  });
});

describe('429s bring no limit', () => {
  test.each([
    ['when there are only two', '....xx....'],
    ['when fewer than one call in ten gets one', 'x...........'.repeat(30)],
  ])('%s', async (_, pattern) => {
    const { play, events } = await adaptiveCircuit();
    await play(pattern, 10, tooMany);
    expect(events).toEqual([]);
  });
});

describe('a limit on the rate', () => {
  test.each([1, 20, 75])('starts near a quota of %d a second', async (quota) => {
    const { limit } = await throttled(quota);
    expectWithin(limit().rate / quota, 0.4, 1.5);
  });

  test('starts from the recent rate, and not from that of an hour ago', async () => {
    const { circuit, play, limit } = await adaptiveCircuit();
    await play('.'.repeat(100), 30_000);
    await play('.'.repeat(600), 10);
    await throttle(circuit, 50);
    expectWithin(limit().rate, 20, 75);
  });

  test('tells a refused call just how long to wait', async () => {
    const { play, send } = await throttled(5);
    for (let round = 0; round < 3; round++) {
      send(5);
      const { code, retryAfterMs } = await play('.', 0);
      expect([code, (await play('.', retryAfterMs - 2)).code]).toEqual(['THROTTLED', 'THROTTLED']);
      expect(await play('.', 3)).toBe('ok');
    }
  });

  test.each([
    [100, 20, 100],
    [5, 2, 5],
  ])('of %d a second lets a small burst through after a pause', async (quota, least, most) => {
    const { send } = await throttled(quota);
    await tick(4000);
    expectWithin(send(300).length, least, most);
  });

  test.each([
    ['some seconds', 50, 2000, 10_000],
    ['longer at a slow rate', 1, 10_000, 40_000],
  ])('lifts when it has refused nothing for %s', async (_, quota, stays, isGone) => {
    const { send, limit } = await throttled(quota);
    await tick(1000);
    send(50);
    await tick(stays);
    expect(limit()).toBeDefined();
    await tick(isGone - stays);
    expect([limit(), send(50).length]).toEqual([undefined, 50]);
  });

  test('lets no call be retried or hedged', async () => {
    const { send, events } = await throttled();
    await tick(1000);
    events.length = 0;
    const [call] = send(1, { hedge: { delay: 10 }, retry: { delay: 0 } });
    await tick(10);
    expect(await call.fail(tooMany)).toBe(tooMany);
    expect(events).toEqual([]);
  });
});

test.each(['.x.', '.xxxx.'])('a Retry-After holds no other live call back: %s', async (pattern) => {
  const { play } = await adaptiveCircuit();
  expect(await play(pattern, 10, comeBackIn(600))).toBe('ok');
});
