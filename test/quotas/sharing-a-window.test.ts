// How calls that can wait and live calls, which cannot, divide one local window between them.
import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, outcomeOf, sleep, succeed } from '../support/calls.js';
import { backlog, send, usedIn } from './support.js';

const CALLS = { limit: 20, per: 1000 };
const TOKENS = { limit: 100, per: 1000, weighted: true };

async function limitedTo(rateLimit, options = {}) {
  const made = await circuitWith({ rateLimit, ...options });
  await tick(5300);
  const start = performance.now();
  return { ...made, timesOf: (sent) => sent.map(({ at }) => at - start) };
}

describe('a backlog leaves live calls', () => {
  test.each([
    ['what they have asked for', [4, 0], 4],
    ['their peak, if it is steady', [4, 0, 4, 0], 4],
    ['their peak and a little more, if it varies', [10, 0, 6, 0], 11],
    ['one more than they have just taken', [3], 4],
    ['their present demand, which is no variation yet', [2, 10], 11],
    ['at most 90%', [20, 0], 18],
    ['room for ten windows, if they recur', [4, 0, 0, 4, ...Array(6).fill(0)], 4],
    ['no room after that', [4, 0, 0, 4, ...Array(7).fill(0)], 0],
    ['no room two windows after a single burst', [20, 0, 0], 0],
    ['little room for a single burst in a trickle', [1, 1, 20, 1, 1, 0], 2],
  ])('%s', async (_, demands, left) => {
    const { circuit } = await limitedTo(CALLS);
    for (const [i, demand] of demands.entries()) {
      if (i > 0) await tick(1000);
      await succeed(circuit, demand);
    }
    const { sent } = backlog(circuit, 30);
    await tick();
    expect(20 - sent.length).toBe(left);
  });

  test.each([0, 15_250])('what they ask for in a window from their first, %d ms on', async (ms) => {
    const { circuit } = await limitedTo(CALLS);
    if (ms) await succeed(circuit).then(() => tick(ms));
    for (const gap of [900, 200]) await succeed(circuit, 4).then(() => tick(gap));
    await tick(850);
    const { sent } = backlog(circuit, 30);
    await tick();
    expect(20 - sent.length).toBe(8);
  });

  test('their room until its own calls have left the window, margin included', async () => {
    const { circuit, timesOf } = await limitedTo({ limit: 3, per: 1000 });
    await succeed(circuit);
    await tick(500);
    void circuit.execute(() => sleep(60), { maxWait: '1h' });
    const { sent } = backlog(circuit, 1);
    await tick(2000);
    expect(timesOf(sent)).toEqual([1560]);
  });
});

describe('the margin', () => {
  test.each([
    [0, 1000],
    [60, 1060],
    [5000, 1100],
  ])('after a call that took %d ms has a waiter go at %d', async (ms, at) => {
    const { circuit, timesOf } = await limitedTo({ limit: 1, per: 1000 });
    void circuit.execute(() => sleep(ms));
    const { sent } = backlog(circuit, 1);
    await tick(1200);
    expect(timesOf(sent)).toEqual([at]);
  });

  test('does not hold for a live call', async () => {
    const { circuit } = await limitedTo({ limit: 1, per: 1000 });
    begin(circuit);
    await tick(1000);
    expect(await send(circuit)).toBe('ok');
  });
});

describe('a long backlog', () => {
  const SPREAD = [...Array(15).fill(0), 167, 334, 500, 667, 834];

  test.each([
    ['one window', CALLS],
    ['the window that it fills first', [CALLS, { limit: 1000, per: 10 }]],
    ['that window, wherever it is listed', [{ limit: 1000, per: 10 }, CALLS]],
  ])('spreads the last quarter of %s over its span', async (_, rateLimit) => {
    const { circuit, timesOf } = await limitedTo(rateLimit);
    const { sent } = backlog(circuit, 220);
    await tick(999);
    expect(timesOf(sent)).toEqual(SPREAD);
  });

  test('is measured by its cost in a weighted window', async () => {
    const { circuit, timesOf } = await limitedTo(TOKENS);
    const { sent } = backlog(circuit, 60, { cost: 20 });
    await tick(999);
    expect(timesOf(sent)).toEqual([0, 0, 0, 193, 962]);
  });

  test('is not one of fewer than ten windows', async () => {
    const { circuit, timesOf } = await limitedTo(CALLS);
    const { sent } = backlog(circuit, 200);
    await tick(999);
    expect(timesOf(sent)).toEqual(Array(20).fill(0));
  });

  test('leaves that quarter to live calls, and to calls that can wait no longer', async () => {
    const { circuit } = await limitedTo(CALLS);
    backlog(circuit, 220);
    await tick();
    const calls = [send(circuit), send(circuit), send(circuit, 1, { maxWait: 10 })];
    await tick(10);
    expect(await Promise.all(calls)).toEqual(['ok', 'ok', 'ok']);
  });

  test('is not overtaken by a smaller cost while it is being counted', async () => {
    const { circuit } = await limitedTo(TOKENS);
    const { sent } = backlog(circuit, 2, { cost: 45 });
    backlog(circuit, 1, { sent });
    await tick();
    expect(sent.map(({ cost }) => cost)).toEqual([45, 45, 1]);
  });

  test('spends nothing on a call that is cancelled while it is being counted', async () => {
    const { circuit } = await limitedTo(TOKENS);
    const caller = new AbortController();
    await send(circuit, 1, { maxWait: '1h' });
    void send(circuit, 90, { maxWait: '1h', signal: caller.signal });
    caller.abort();
    await tick();
    expect(usedIn(circuit)).toEqual([1]);
  });

  test('holds up no hedge for the count', async () => {
    const { circuit } = await limitedTo(TOKENS);
    const call = { maxWait: '1h', cost: 45, hedge: { delay: 10 } };
    void circuit.execute(() => sleep(100), call);
    await tick(10);
    expect(usedIn(circuit)).toEqual([90]);
  });
});

describe('a large cost that live calls keep out', () => {
  /** They take 20 every 400 ms, so that the window never has room for 90. */
  async function starved(rateLimit = TOKENS, options = {}) {
    const made = await limitedTo(rateLimit);
    const { circuit } = made;
    await send(circuit, 20);
    const large = begin(circuit, { cost: 90, maxWait: '1h', ...options });
    for (let i = 0; i < 2; i++) await tick(400).then(() => send(circuit, 20));
    return { ...made, large };
  }

  test('has them leave room once it has waited for a window and its margin', async () => {
    const { circuit, large } = await starved();
    await tick(299);
    expect(await send(circuit, 1)).toBe('ok');
    await tick(2);
    expect(await send(circuit, 1)).toMatchObject({ name: 'ThrottledError' });
    await tick(699);
    expect(large.started).toBe(true);
    expect(await send(circuit, 9)).toBe('ok');
  });

  test('has them leave no room once it has given up', async () => {
    const caller = new AbortController();
    const { circuit } = await starved(TOKENS, { signal: caller.signal });
    await tick(400);
    caller.abort();
    expect(await send(circuit, 20)).toBe('ok');
  });

  test('is left no room where only a window that counts calls has kept it out', async () => {
    const { circuit } = await limitedTo([{ limit: 2, per: 5000 }, TOKENS]);
    await succeed(circuit, 2);
    begin(circuit, { cost: 90, maxWait: '1h' });
    await tick(2000);
    circuit.configure({ rateLimit: [{ limit: 3, per: 5000 }, TOKENS] });
    expect(await send(circuit, 20)).toBe('ok');
  });
});

test('a waiter whose cost no longer fits any window fails with a TypeError', async () => {
  const { circuit } = await limitedTo([CALLS, TOKENS]);
  await send(circuit, 100);
  const waiter = send(circuit, 80, { maxWait: '1h' });
  circuit.configure({ rateLimit: [CALLS, { ...TOKENS, limit: 50 }] });
  await tick();
  expect(await waiter).toBeInstanceOf(TypeError);
});

test('a window that counts calls does not take over what one of its length has counted of costs', async () => {
  const { circuit } = await limitedTo([TOKENS, CALLS]);
  await send(circuit, 7);
  circuit.configure({ rateLimit: [CALLS, TOKENS] });
  expect(usedIn(circuit)).toEqual([1, 7]);
});

test('a key is not forgotten while any of its windows holds a call', async () => {
  const { circuit } = await limitedTo([CALLS, { limit: 1, per: '1h' }], { maxKeys: 2 });
  await send(circuit.forKey('a'));
  await tick(2000);
  for (const key of ['b', 'c', 'd'])
    await outcomeOf(send(circuit.forKey(key), 1, { signal: AbortSignal.abort() }));
  expect(await send(circuit.forKey('a'))).toMatchObject({ name: 'ThrottledError' });
});

test('a log of many calls frees each within a thousandth of the window', async () => {
  const { circuit } = await limitedTo({ limit: 1004, per: 10_000 });
  await succeed(circuit, 1000);
  for (const gap of [100, 5, 10, 2]) await tick(gap).then(() => succeed(circuit));
  await tick(10_000 - 17);
  expect(usedIn(circuit)).toEqual([4]);
  await tick(5);
  expect(usedIn(circuit)).toEqual([2]);
});
