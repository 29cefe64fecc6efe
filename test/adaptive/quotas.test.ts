import { ThrottledError } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import {
  adaptiveCircuit,
  against,
  expectWithin,
  limitEvents,
  NEVER_OPENS,
} from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { circuitWith, fail, succeed } from '../support/calls.js';
import { httpError } from '../support/load.js';

const tooMany = httpError(429);
const comeBackIn = (seconds) => httpError(429, { 'retry-after': String(seconds) });

/** Every other call, one each `gap` ms, has got a 429, until a limit came on. */
async function throttled(gap = 10) {
  const made = await adaptiveCircuit(NEVER_OPENS);
  for (let i = 0; i < 10 && !made.limit(); i++) await made.play('.x', gap, tooMany);
  expect(made.limit()).toHaveProperty('rate');
  return made;
}

describe('a quota', () => {
  test('is found, used and left behind', async () => {
    const { circuit, dep, run, events } = await against({ quota: 20 }, { timeout: false });
    await run(50, 5);
    const counts = await run(50, 10);
    expect(counts.ok).toBeGreaterThan(190);
    expect(counts[429]).toBeLessThan(12);
    expect(circuit.snapshot().limit).toEqual({ rate: expect.closeTo(20, -1) });
    dep.quota = Infinity;
    await run(50, 10);
    expect(limitEvents(events)).toMatchObject([
      { trigger: 'throttling', reason: 'the dependency asks for fewer calls' },
      { type: 'unlimited' },
    ]);
  });

  test('is found by a circuit with no timeout that has long been healthy', async () => {
    const { circuit, dep, run } = await against({}, { timeout: false });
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
    const { run } = await against({ quota });
    await run(perSecond, seconds);
    const counts = await run(perSecond, seconds);
    expectWithin(counts.ok / (quota * seconds), 0.88, 1.05);
    expectWithin((counts[429] ?? 0) / counts.ok, 0, 0.15);
  });

  test.each([
    ['shrinks', 4],
    ['grows', 40],
  ])('is followed when it %s', async (_, quota) => {
    const { dep, run } = await against({ quota: 20 });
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
  test.each([
    ['.x', 10, 50],
    ['...x', 10, 75],
    ['.x', 500, 1],
  ])('starts near what was accepted: %s every %d ms', async (pattern, gap, accepted) => {
    const { play, limit } = await adaptiveCircuit();
    await play('.'.repeat(20), gap);
    for (let i = 0; i < 10 && !limit(); i++) await play(pattern, gap, tooMany);
    expectWithin(limit().rate / accepted, 0.7, 1.2);
  });

  test('starts from the recent rate, and not from that of an hour ago', async () => {
    const { play, limit } = await adaptiveCircuit();
    await play('.'.repeat(100), 30_000);
    await play('.'.repeat(600), 10);
    for (let i = 0; i < 10 && !limit(); i++) await play('.x', 10, tooMany);
    expectWithin(limit().rate, 35, 60);
  });

  test('tells a refused call just how long to wait', async () => {
    const { play, send } = await throttled(100);
    for (let round = 0; round < 3; round++) {
      send(5);
      const { code, retryAfterMs } = await play('.', 0);
      expect([code, (await play('.', retryAfterMs - 2)).code]).toEqual(['THROTTLED', 'THROTTLED']);
      expect(await play('.', 3)).toBe('ok');
    }
  });

  test.each([
    [2, 20, 100],
    [100, 2, 3],
  ])('lets a small burst through after a pause (a call every %d ms)', async (gap, least, most) => {
    const { send } = await throttled(gap);
    await tick(4000);
    expectWithin(send(300).length, least, most);
  });

  test('does not rise while it refuses nothing', async () => {
    const { play, limit } = await throttled();
    const { rate } = limit();
    await play('.'.repeat(40), 100);
    expect(limit()).toEqual({ rate });
  });

  test('gives up a little at each 429', async () => {
    const { play, limit } = await throttled();
    const { rate } = limit();
    await play('x', 100, tooMany);
    expectWithin(limit().rate / rate, 0.8, 0.98);
  });

  test('is not lowered by 429s for calls that were sent before it', async () => {
    const { send, limit } = await adaptiveCircuit(NEVER_OPENS);
    const calls: any[] = [];
    while (calls.length < 30) calls.push(...(await tick(10).then(() => send())));
    while (!limit()) await calls.shift().fail(tooMany);
    const before = limit();
    for (const call of calls) await call.fail(tooMany);
    expect(limit()).toEqual(before);
  });

  test.each([
    ['5 s', 10, 4900, 6000],
    ['longer at a slow rate', 500, 10_000, 40_000],
    ['five minutes at most', 20_000, 100_000, 300_001],
  ])('lifts when it has refused nothing for %s', async (_, gap, stays, isGone) => {
    const { send, limit } = await throttled(gap);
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
    const [call] = send(1, { hedge: { delay: 10 }, retry: { delay: 0 } });
    await tick(10);
    expect(await call.fail(tooMany)).toBe(tooMany);
    expect(events.map(({ type }) => type)).toEqual(['limited']);
  });
});

describe('Retry-After', () => {
  test('is obeyed, and a refusal says how long is left', async () => {
    const { circuit } = await circuitWith({ adaptive: true });
    await fail(circuit, 4, comeBackIn(8));
    await tick(7000);
    const error = await succeed(circuit);
    expect(error).toBeInstanceOf(ThrottledError);
    expect(error.retryAfterMs).toBe(1000);
    await tick(1000);
    expect(await succeed(circuit)).toBe('ok');
  });

  test('is not cut short by a shorter one, and ends with one call and no burst', async () => {
    const { send, play } = await throttled();
    await tick(1000);
    const [first, second] = send(2);
    await first.fail(comeBackIn(8));
    await second.fail(comeBackIn(2));
    expect(await play('.', 6000)).toMatchObject({ retryAfterMs: 2000 });
    await tick(2000);
    expect(send(5)).toHaveLength(1);
  });

  test('lowers the limit once, however many calls in flight are told the same', async () => {
    const { send, limit } = await throttled();
    await tick(1000);
    const [first, ...others] = send(5);
    await first.fail(comeBackIn(8));
    const lowered = limit();
    for (const call of others) await call.fail(comeBackIn(8));
    expect([others.length, limit()]).toEqual([4, lowered]);
  });

  test('is obeyed for a minute at most', async () => {
    const { play } = await throttled();
    await play('x', 1000, comeBackIn(600));
    expect((await play('.', 0)).retryAfterMs).toBe(60_000);
  });

  test('on one stray 429 holds no other call back', async () => {
    const { play } = await adaptiveCircuit();
    expect(await play('.x.', 10, comeBackIn(600))).toBe('ok');
  });
});
