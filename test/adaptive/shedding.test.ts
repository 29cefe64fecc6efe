import { describe, expect, test } from 'vitest';
import { byHand, shown } from '../support/by-hand.js';

/** Successes take 100 ms. Then `count` calls are sent, `gap` ms apart, and none has been answered. */
async function sending(count, gap, options = {}) {
  const made = await byHand(options);
  await made.round(1, 100);
  const calls = Array.from({ length: count }, () => (made.pass(gap), made.send()[0]));
  return { ...made, calls };
}

const failAll = async (calls) => {
  for (const call of calls) await call.fail(new Error('full'));
};

describe('quick errors bring a limit', () => {
  test.each([
    [7, undefined],
    // Eight of ten were turned away, and calls came 11 ms apart on average.
    [8, { concurrency: shown((0.2 * 100) / 11) }],
  ])('%d of them: %j', async (count, expected) => {
    const { calls, limit } = await sending(10, 1);
    await failAll(calls.slice(0, count));
    expect(limit()).toEqual(expected);
  });

  test('that is no higher than the load which met the last of them', async () => {
    const { calls, limit } = await sending(60, 0);
    await failAll(calls.slice(0, 8));
    expect(limit()).toEqual({ concurrency: 8 });
  });

  test('that is one under the load which successes met, if calls come in bursts', async () => {
    const { send, pass, limit } = await byHand();
    const held = send(5);
    pass(100);
    await held[4].succeed();
    pass(5000);
    await failAll(send(8));
    expect(limit()).toEqual({ concurrency: 4 });
  });

  test('unless a slow one casts doubt on them', async () => {
    const { calls, limit, pass, send } = await sending(1, 0);
    pass(100);
    const quick = send(9);
    await failAll([...quick.slice(0, 7), calls[0], quick[7]]);
    expect(limit()).toBeUndefined();
    await quick[8].fail();
    expect(limit()).toBeDefined();
  });

  test('but errors of the caller do not', async () => {
    const { calls, limit } = await sending(20, 0);
    for (const call of calls) await call.fail(new DOMException('gone', 'AbortError'));
    expect(limit()).toBeUndefined();
  });
});

describe('a limit for quick errors', () => {
  test('lifts when it has refused nothing for 5 s', async () => {
    const { calls, limit, pass, send } = await sending(10, 1, { timeout: '1m' });
    await failAll(calls.slice(0, 8));
    pass(1000);
    expect(send()).toHaveLength(0);
    pass(5000);
    expect(limit()).toBeDefined();
    pass(1);
    expect(limit()).toBeUndefined();
  });

  test('lifts 5 s after the last call went, if calls never end', async () => {
    const { calls, limit, pass, send } = await sending(10, 1);
    await failAll(calls.slice(0, 8));
    pass(5000);
    expect([send().length, !!limit()]).toEqual([0, true]);
    pass(1);
    expect(send()).toHaveLength(1);
  });

  test('that fails its trial keeps its doubts for the next', async () => {
    const { calls, limit, pass, play, triggers } = await sending(10, 1);
    await failAll(calls);
    await play('x'.repeat(10), 400, new Error('full'));
    expect(limit()).toBeUndefined();
    pass(6000);
    await play('x'.repeat(26), 1, new Error('full'));
    expect(triggers()).toEqual(['shedding']);
    await play('x', 1, new Error('full'));
    expect(triggers()).toEqual(['shedding', 'shedding']);
  });
});
