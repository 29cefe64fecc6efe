import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, sleep } from '../support/calls.js';
import { admitting, withScriptedLedger } from '../support/scripted-ledger.js';
import { backlog, send, usedIn } from './support.js';

const CALLS = { limit: 10, per: 1000, shared: true };
const TOKENS = { limit: 100, per: 1000, shared: true, weighted: true };
const UNPACED = { adaptive: false };

const sizesOf = (requests) => requests.map(({ calls }) => calls.length);
const noRoom = (...forecast) => admitting(0, { windows: [{ forecast }] });
const noRoomToWaitFor = (askAgainMs, retryAfterMs = askAgainMs) =>
  admitting(0, { askAgainMs, retryAfterMs });

describe('a request', () => {
  test('carries the calls of one tick, the shared windows, and what live calls ask of each', async () => {
    const local = { limit: 5, per: '1m' };
    const { circuit, requests } = await withScriptedLedger([CALLS, local, TOKENS]);
    const calls = [send(circuit, 7), send(circuit, 2), send(circuit, 4, { maxWait: '1s' })];
    expect(await Promise.all(calls)).toEqual(['ok', 'ok', 'ok']);
    const fresh = { per: 1000, margin: 90, missed: [], reports: [] };
    expect(requests).toEqual([
      {
        calls: [
          [7, false],
          [2, false],
          [4, true],
        ],
        windows: [
          { ...fresh, limit: 10, weighted: false, demand: [2, 1] },
          { ...fresh, limit: 100, weighted: true, demand: [9, 2] },
        ],
      },
    ]);
    await send(circuit, 1, { maxWait: '1s' });
    expect(requests[1].windows[1]).toMatchObject({ demand: [0, 0], missed: [], epoch: 'epoch' });
  });

  test('is alone in flight, and the next has up to 1,000 of the calls that came meanwhile', async () => {
    const { circuit, redis, requests } = await withScriptedLedger(CALLS);
    redis.delay = 10;
    void send(circuit);
    await tick(5);
    for (let i = 0; i < 1001; i++) void send(circuit);
    await tick(4);
    expect(sizesOf(requests)).toEqual([1]);
    await tick(21);
    expect(sizesOf(requests)).toEqual([1, 1000, 1]);
  });

  test('leaves out a call that has been cancelled', async () => {
    const { circuit, requests } = await withScriptedLedger(TOKENS);
    const caller = new AbortController();
    const calls = [send(circuit, 1, { signal: caller.signal }), send(circuit, 2)];
    caller.abort();
    await Promise.all(calls);
    expect(requests[0].calls).toEqual([[2, false]]);
  });

  test('puts recent use back into the window that Redis has lost, in few sums', async () => {
    const { circuit, redis, requests } = await withScriptedLedger([TOKENS, CALLS]);
    for (const gap of [500, 400, 5, 205]) await send(circuit, 3).then(() => tick(gap));
    redis.lost = [0];
    await send(circuit);
    const [lost, kept] = requests.at(-1).windows;
    expect(lost.epoch).toBeUndefined();
    expect(lost.missed).toEqual([
      [600, 3],
      [200, 6],
    ]);
    expect(kept).toMatchObject({ epoch: 'epoch', missed: [] });
  });

  test('names no window once this instance has no use left in it', async () => {
    const { circuit, requests } = await withScriptedLedger(CALLS);
    await send(circuit);
    await tick(1000);
    await send(circuit);
    expect(requests[1].windows[0].epoch).toBeUndefined();
  });

  test('is made for a dry run too, whose calls do not wait for the reply', async () => {
    const { circuit, redis, requests } = await withScriptedLedger(CALLS, { enforce: false });
    Object.assign(redis, { delay: 100, answer: noRoom([500, 1]) });
    expect(await send(circuit)).toBe('ok');
    await tick(100);
    expect(sizesOf(requests)).toEqual([1]);
  });
});

describe('a call that cannot wait', () => {
  test("is refused by Redis's forecast for its cost, until that time has come", async () => {
    const { circuit, redis, requests } = await withScriptedLedger([TOKENS, CALLS]);
    redis.answer = noRoom([0, 5], [200, 20], [600, 50], [700, 60]);
    expect(await send(circuit, 20)).toMatchObject({ name: 'ThrottledError', retryAfterMs: 200 });
    await tick(50);
    const refusals = await Promise.all([6, 21, 99].map((cost) => send(circuit, cost)));
    expect(refusals.map(({ retryAfterMs }) => retryAfterMs)).toEqual([150, 550, 650]);
    expect(requests).toHaveLength(1);
    redis.answer = admitting(1);
    expect(await send(circuit, 5)).toBe('ok');
    expect((await send(circuit, 20)).retryAfterMs).toBe(150);
    await tick(150);
    expect(await send(circuit, 20)).toBe('ok');
  });

  test('is refused with no request of its own, if the reply to an earlier one says so', async () => {
    const { circuit, redis, requests } = await withScriptedLedger(TOKENS);
    Object.assign(redis, { delay: 10, answer: noRoom([0, 5], [200, 50]) });
    void send(circuit, 50);
    await tick(5);
    const [large] = [send(circuit, 40), send(circuit, 5), send(circuit, 30, { maxWait: '1s' })];
    await tick(5);
    expect((await large).retryAfterMs).toBe(200);
    expect(requests[1].calls).toEqual([
      [5, false],
      [30, true],
    ]);
  });

  test('is refused even if the reply gives no time', async () => {
    const { circuit, redis } = await withScriptedLedger(CALLS);
    redis.answer = admitting(0);
    expect(await send(circuit)).toMatchObject({ name: 'ThrottledError', retryAfterMs: 1 });
  });

  test('is told the later time of a local and a shared window', async () => {
    const local = { limit: 1, per: 500 };
    const { circuit, redis, requests } = await withScriptedLedger([TOKENS, local]);
    redis.answer = noRoom([0, 1], [300, 10], [800, 100]);
    await send(circuit, 10);
    redis.answer = admitting(1);
    expect(await send(circuit, 1)).toBe('ok');
    const refusals = await Promise.all([1, 10, 100].map((cost) => send(circuit, cost)));
    expect(refusals.map(({ retryAfterMs }) => retryAfterMs)).toEqual([500, 500, 800]);
    expect(requests).toHaveLength(2);
  });

  test('holds its local room while Redis is asked, and frees it if it is cancelled', async () => {
    const { circuit, redis } = await withScriptedLedger([CALLS, { limit: 1, per: 500 }]);
    redis.delay = 10;
    const caller = new AbortController();
    void send(circuit, 1, { signal: caller.signal });
    expect((await send(circuit)).retryAfterMs).toBe(500);
    caller.abort();
    const next = send(circuit);
    await tick(20);
    expect([await next, usedIn(circuit)]).toEqual(['ok', [1, 1]]);
  });

  test('asks again once the circuit has been configured', async () => {
    const { circuit, redis } = await withScriptedLedger(CALLS);
    redis.answer = noRoom([900, 1]);
    await send(circuit);
    redis.answer = admitting(1);
    circuit.configure({ rateLimit: { ...CALLS, limit: 20 } });
    expect(await send(circuit)).toBe('ok');
  });
});

describe('a call that can wait', () => {
  test('asks again when Redis has said to, and no sooner', async () => {
    const { circuit, redis, requests } = await withScriptedLedger(CALLS);
    redis.answer = noRoomToWaitFor(300, 400);
    const start = performance.now();
    const { sent } = backlog(circuit, 3);
    await tick(100);
    backlog(circuit, 1, { sent, maxWait: '1m' });
    redis.answer = admitting(Infinity);
    await tick(199);
    expect(requests).toHaveLength(1);
    await tick(1);
    expect(sent.map(({ at }) => at - start)).toEqual([300, 300, 300, 300]);
  });

  test('is told when it would fit, if its wait runs out', async () => {
    const { circuit, redis } = await withScriptedLedger(CALLS);
    redis.answer = noRoomToWaitFor(300, 400);
    const call = send(circuit, 1, { maxWait: 100 });
    await tick(100);
    expect(await call).toMatchObject({ name: 'ThrottledError', retryAfterMs: 300 });
  });

  test('asks at once if it is more urgent and costs less than the one that was refused', async () => {
    const { circuit, redis } = await withScriptedLedger(TOKENS);
    redis.answer = noRoomToWaitFor(300);
    const large = backlog(circuit, 1, { cost: 50 });
    await tick(10);
    redis.answer = admitting(Infinity);
    const small = backlog(circuit, 1, { cost: 49, maxWait: '1m' });
    await tick();
    expect([small.sent.length, large.sent.length]).toEqual([1, 1]);
  });

  test('does not overtake one that is refused while it is in the queue', async () => {
    const { circuit, redis, requests } = await withScriptedLedger(TOKENS);
    Object.assign(redis, { delay: 10, answer: noRoomToWaitFor(300) });
    backlog(circuit, 1, { cost: 50 });
    await tick(5);
    backlog(circuit, 2, { cost: 1 });
    void send(circuit, 3);
    await tick(5);
    expect(requests[1].calls).toEqual([[3, false]]);
  });

  test('does not ask again because a live call has been admitted', async () => {
    const { circuit, redis, requests } = await withScriptedLedger(CALLS);
    redis.answer = noRoomToWaitFor(300);
    backlog(circuit, 1);
    await tick(10);
    redis.answer = admitting(1);
    await Promise.all([send(circuit), tick(10)]);
    expect(sizesOf(requests)).toEqual([1, 1]);
    expect(circuit.snapshot().waiting).toMatchObject({ calls: 1, reason: 'rate-limit' });
  });

  test('is not held up by the refusal of a live call in its request', async () => {
    const { circuit, redis } = await withScriptedLedger(TOKENS);
    redis.answer = () => ({ admitted: '01' });
    const calls = [send(circuit, 90), send(circuit, 1, { maxWait: '1s' })];
    expect(await Promise.all(calls)).toMatchObject([{ name: 'ThrottledError' }, 'ok']);
  });

  test('a backlog is sent in parts, which start small after a refusal and double', async () => {
    const { circuit, redis, requests } = await withScriptedLedger(
      { ...CALLS, limit: 1000 },
      UNPACED,
    );
    redis.answer = admitting(1, { askAgainMs: 100, retryAfterMs: 100 });
    const { sent } = backlog(circuit, 400);
    await tick(50);
    redis.answer = admitting(Infinity);
    await tick(50);
    expect(sizesOf(requests)).toEqual([128, 2, 4, 8, 16, 32, 64, 128, 128, 17]);
    expect(sent).toHaveLength(400);
  });

  test('neither live calls nor a short backlog make those parts smaller', async () => {
    const { circuit, requests } = await withScriptedLedger({ ...CALLS, limit: 1000 }, UNPACED);
    await send(circuit);
    await backlog(circuit, 1).done;
    await backlog(circuit, 130).done;
    expect(sizesOf(requests)).toEqual([1, 1, 128, 2]);
  });

  test('gets a last try as its time runs out, however many are before it', async () => {
    const { circuit, redis } = await withScriptedLedger({ ...CALLS, limit: 1000 }, UNPACED);
    redis.delay = 100;
    backlog(circuit, 128);
    const call = send(circuit, 1, { maxWait: 10 });
    expect(circuit.snapshot().waiting).toMatchObject({ calls: 1, reason: 'rate-limit' });
    await tick(200);
    expect(await call).toBe('ok');
  });
});

describe('a hedge', () => {
  test.each([
    ['waits for its reservation', 100, 2, []],
    ['gives it back if the first attempt has answered meanwhile', 15, 1, [[1, false]]],
  ])('%s', async (_, ms, attempts, refunds) => {
    const { circuit, redis, reports } = await withScriptedLedger(CALLS);
    redis.delay = 10;
    const work = vi.fn(() => sleep(ms));
    void circuit.execute(work, { hedge: { delay: 10 } });
    await tick(500);
    expect([work.mock.calls.length, usedIn(circuit)]).toEqual([attempts, [attempts]]);
    expect(reports().flatMap(([, , { refund }]) => (refund ? [refund] : []))).toEqual(refunds);
  });
});

describe('reports', () => {
  /** In steady use, so that its connections are warm, and with nothing left to report. */
  async function warm(window = {}) {
    const made = await withScriptedLedger(CALLS);
    void made.circuit.execute(() => sleep(800));
    await tick(1000);
    made.redis.window = window;
    return made;
  }

  /** What Redis is told of calls that are admitted together and take so long, a second later. */
  async function reportsOf({ circuit, reports }, ...durations) {
    const before = reports().length;
    for (const ms of durations) void circuit.execute(() => sleep(ms));
    await tick(1000);
    begin(circuit);
    await tick();
    return reports()
      .slice(before)
      .map(([, , report]) => report);
  }

  test.each([
    ['that all were answered within the margin', [10, 20], [{ answered: 980 }]],
    ['of an answer late in the margin', [60, 80], [{ counted: 940 }, { answered: 920 }]],
    ['nothing if one of them took longer', [10, 100], []],
  ])('tell %s', async (_, durations, expected) => {
    expect(await reportsOf(await warm(), ...durations)).toEqual(expected);
  });

  test.each([
    [700, [{ answered: 300 }]],
    [760, []],
  ])('tell of a first call after a pause that took %d ms: %j', async (ms, expected) => {
    const made = await warm();
    await tick(2100);
    expect(await reportsOf(made, ms)).toEqual(expected);
  });

  test.each([
    [400, [{ answered: 800 }]],
    [600, []],
  ])('take a call %d ms after the first for one that is still cold: %j', async (ms, expected) => {
    const made = await withScriptedLedger(CALLS);
    begin(made.circuit);
    await tick(ms);
    expect(await reportsOf(made, 200)).toEqual(expected);
  });

  test.each([
    [40, 500, []],
    [50, 500, [{ counted: 1000 - 55 - 90 }]],
    [50, 1, [{ answered: 1000 - 51 }]],
  ])('after a reply that took %d ms, for a call of %d ms, are %j', async (delay, ms, expected) => {
    const made = await warm();
    made.redis.delay = delay;
    expect(await reportsOf(made, ms)).toEqual(expected);
  });

  test.each([
    [{ used: 5 }, [1]],
    [{ used: 6 }, [1, 0]],
    [{ hasWaiters: true }, [1, 0]],
  ])('go by themselves only if others may need the room: %j', async (window, sizes) => {
    const { circuit, requests } = await warm(window);
    await send(circuit, 1, { maxWait: '1s' });
    await tick(249);
    expect(requests).toHaveLength(2);
    await tick(1);
    expect(sizesOf(requests.slice(1))).toEqual(sizes);
    await tick(5000);
    expect(sizesOf(requests.slice(1))).toEqual(sizes);
  });

  test('wait at most a second in a long window', async () => {
    const { circuit, redis, reports } = await withScriptedLedger({ ...CALLS, per: '1h' });
    redis.window = { used: 10 };
    await Promise.all([send(circuit), tick(1000)]);
    expect(reports()).toEqual([['epoch', 1, { answered: 1000 }]]);
  });

  test("travel with a call's request, and then need none of their own", async () => {
    const { circuit, requests, reports } = await warm({ used: 10 });
    for (let i = 0; i < 2; i++) await send(circuit).then(() => tick(100));
    begin(circuit);
    await tick(5000);
    expect([sizesOf(requests), reports().length]).toEqual([[1, 1, 1, 1], 2]);
  });

  test('that fall due while a request is in flight go after it', async () => {
    const { circuit, redis, reports } = await warm({ used: 10 });
    const first = begin(circuit);
    await tick();
    Object.assign(redis, { delay: 400, answer: admitting(0) });
    void send(circuit);
    await tick(10);
    await first.succeed();
    await tick(500);
    expect(reports()).toEqual([['epoch', 2, { answered: 500 }]]);
  });

  test('are not sent once the app has closed', async () => {
    const { app, circuit, requests } = await warm({ used: 10 });
    await send(circuit);
    await app.close();
    await tick(1000);
    expect([requests.length, vi.getTimerCount()]).toEqual([2, 0]);
  });

  test.each([
    [false, 0],
    [true, 1],
  ])('of refused live calls, with waiters %s, take %d requests', async (hasWaiters, count) => {
    const { circuit, redis, requests } = await withScriptedLedger([CALLS, TOKENS]);
    redis.answer = admitting(0, { windows: [{ forecast: [[900, 1]], hasWaiters }] });
    for (let i = 0; i < 4; i++) await send(circuit);
    await tick(800);
    const demands = requests.slice(1).map(({ windows }) => windows[0].demand);
    expect(demands).toEqual(Array.from({ length: count }, () => [3, 1]));
  });

  test('give back the room of a call that left before the reply, which others may then ask for', async () => {
    const { circuit, redis, reports } = await withScriptedLedger(TOKENS);
    const answer = admitting(1, { windows: [{ forecast: [[900, 100]] }] });
    Object.assign(redis, { delay: 10, answer });
    const caller = new AbortController();
    void send(circuit, 70, { signal: caller.signal, maxWait: '1s' });
    void send(circuit, 50);
    await tick(5);
    caller.abort();
    await tick(255);
    expect(reports()).toEqual([
      ['epoch', 1, { refund: [70, true] }],
      ['epoch', 1, { answered: 250 }],
    ]);
    const next = send(circuit, 50);
    await tick(20);
    expect(await next).toBe('ok');
  });
});

describe('while Redis is away', () => {
  async function away(rateLimit, instances: number | undefined) {
    const made = await withScriptedLedger(rateLimit);
    Object.assign(made.redis, { instances, awaySince: performance.now() });
    return made;
  }

  async function served(circuit, count) {
    const outcomes = await Promise.all(Array.from({ length: count }, () => send(circuit)));
    return outcomes.filter((outcome) => outcome === 'ok').length;
  }

  test('the calls of the request that failed keep to the share, as later ones do', async () => {
    const { circuit, redis, requests, logs } = await withScriptedLedger(CALLS);
    redis.answer = () => undefined;
    expect(await served(circuit, 7)).toBe(5);
    expect(await send(circuit)).toMatchObject({ name: 'ThrottledError', retryAfterMs: 1000 });
    expect(requests).toHaveLength(1);
    expect(logs.join()).not.toContain('not been reached');
  });

  test('a call whose window has been made local meanwhile keeps to that', async () => {
    const { circuit, redis } = await withScriptedLedger(CALLS);
    Object.assign(redis, { delay: 10, answer: () => undefined });
    const call = send(circuit);
    circuit.configure({ rateLimit: { ...CALLS, shared: false } });
    await tick(10);
    expect([await call, usedIn(circuit)]).toEqual(['ok', [1]]);
  });

  test('a local window holds as before', async () => {
    const { circuit } = await away([CALLS, { limit: 3, per: '1m' }], 2);
    expect(await served(circuit, 7)).toBe(3);
  });

  test('an instance that has never reached it takes the whole quota, and warns', async () => {
    const { circuit, logs } = await away(CALLS, undefined);
    expect(await served(circuit, 12)).toBe(10);
    expect(logs).toContainEqual(expect.stringMatching(/not been reached.*exceed the quota/));
  });

  test('a cost above the share goes once it has accrued', async () => {
    const { circuit } = await away(TOKENS, 4);
    expect((await send(circuit, 75)).retryAfterMs).toBe(2000);
    await tick(2000);
    expect(await send(circuit, 75)).toBe('ok');
    expect((await send(circuit, 50)).retryAfterMs).toBe(2000);
    expect((await send(circuit, 25)).retryAfterMs).toBe(1000);
  });

  test('its last refusal still holds', async () => {
    const { circuit, redis } = await withScriptedLedger(CALLS);
    redis.answer = noRoom([700, 1]);
    await send(circuit);
    redis.awaySince = performance.now();
    expect((await send(circuit)).retryAfterMs).toBe(700);
  });

  test.each([
    ['stays back for a window if the fleet had waiters', {}, 1090],
    ['does so if it had them two windows ago', { ago: 2100 }, 1090],
    ['goes at once if that is longer ago', { ago: 2200 }, 0],
    ['goes at once if it had none', { hasWaiters: false }, 0],
    ['goes at once if the instance is alone', { instances: 1 }, 0],
    ['stays back only as long as it may wait', { maxWait: '200ms' }, 200],
  ])('a waiter %s', async (_, given: any, expected) => {
    const { hasWaiters = true, ago = 0, instances = 2, maxWait } = given;
    const { circuit, redis } = await withScriptedLedger(CALLS);
    Object.assign(redis, { instances, window: { hasWaiters } });
    begin(circuit);
    await tick(ago);
    const since = (redis.awaySince = performance.now());
    const { sent } = backlog(circuit, 1, { maxWait });
    expect(await send(circuit)).toBe('ok');
    await tick(1200);
    expect(sent.map(({ at }) => at - since)).toEqual([expected]);
  });

  test('a waiter finds out within a second that it is back', async () => {
    const { circuit, redis } = await away({ ...CALLS, per: '1h' }, 2);
    const { sent } = backlog(circuit, 8);
    await tick(10);
    expect(sent).toHaveLength(5);
    redis.awaySince = undefined;
    await tick(1000);
    expect(sent).toHaveLength(8);
  });

  test('what is sent is reported once it is back, one time, and not as demand', async () => {
    const { circuit, redis, requests } = await withScriptedLedger([TOKENS, CALLS]);
    begin(circuit, { cost: 9 });
    await tick();
    redis.awaySince = performance.now();
    await Promise.all([send(circuit, 4), send(circuit, 3)]);
    redis.awaySince = undefined;
    await tick(5000);
    expect(requests).toHaveLength(2);
    expect(requests[1].windows[0]).toMatchObject({ missed: [[240, 7]], demand: [0, 0] });
  });

  test('the report is tried again for as long as that use is in any window', async () => {
    const { circuit, redis, requests } = await away([CALLS, { ...CALLS, per: 2000 }], 2);
    redis.answer = () => undefined;
    await send(circuit);
    await tick(10_000);
    expect(requests).toHaveLength(2000 / 250);
  });
});

test("a snapshot shows the fleet's use for as long as that lasts, and at least this instance's", async () => {
  const { circuit, redis } = await withScriptedLedger([{ limit: 5, per: 1000 }, CALLS]);
  redis.window = { used: 4, usedForMs: 600 };
  expect(usedIn(circuit)).toEqual([0, 0]);
  await send(circuit);
  await tick(599);
  expect(circuit.snapshot().quota).toMatchObject([
    { used: 1, shared: false },
    { used: 4, shared: true },
  ]);
  await tick(1);
  expect(usedIn(circuit)).toEqual([1, 1]);
});

test('a window that is configured to be local asks Redis no more', async () => {
  const { circuit, requests } = await withScriptedLedger(CALLS);
  circuit.configure({ rateLimit: { ...CALLS, shared: false } });
  expect([await send(circuit), requests]).toEqual(['ok', []]);
});
