// A Retry-After may be meant for all calls, or only for the one that got it.
import { describe, expect, test } from 'vitest';
import { expectWithin } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, circuitWith, fail, outcomeOf, sleep, succeed } from '../support/calls.js';
import { CAN_WAIT, errorOf } from '../support/jobs.js';

const RETRIED = { ...CAN_WAIT, retry: { attempts: 10 } };

/** A pool of one works through items, of which the 20th is told to come back in 30 s. */
async function hinted(status, isForAll, options = {}) {
  const made = await circuitWith(options);
  const sent: { item: number; at: number }[] = [];
  let hintAt: number | undefined;
  async function work(item) {
    if (item === 20) hintAt ??= performance.now();
    const at = performance.now() - (hintAt ?? Infinity);
    if (at >= 0) sent.push({ item, at });
    await sleep(10);
    if (at < 0 || at >= 30_000 || !(isForAll || item === 20)) return 'ok';
    throw errorOf({ status, retryAfter: Math.ceil(30 - at / 1000) });
  }
  const start = (item) => outcomeOf(made.circuit.execute(() => work(item), RETRIED));
  for (let item = 0; item < 20; item++) await Promise.all([start(item), tick(20)]);
  const calls = [start(20)];
  await tick(10);
  for (let item = 21; item < 60; item++) calls.push(start(item));
  return { ...made, sent, outcomes: Promise.all(calls) };
}

describe.each([429, 503])('the hint of a %d', (status) => {
  test.each([{}, { failureThreshold: 50 }])(
    'that is meant for all holds a job with %j back, but for a few tests by other items',
    async (options) => {
      const { sent, outcomes } = await hinted(status, true, options);
      await tick(29_900);
      expectWithin(sent.length, 2, 4);
      expect(new Set(sent.map(({ item }) => item)).size).toBe(sent.length);
      await tick(30_000);
      expect(await outcomes).toEqual(Array(40).fill('ok'));
    },
  );

  test('that is meant for one item binds only that, once another has succeeded', async () => {
    const { sent, outcomes } = await hinted(status, false);
    await tick(10_000);
    expect(sent).toHaveLength(40);
    await tick(25_000);
    expect(sent.slice(40)).toMatchObject([{ item: 20 }]);
    expect(sent[40].at).toBeGreaterThanOrEqual(30_000);
    expect(await outcomes).toEqual(Array(40).fill('ok'));
  });

  test('is disproved by the success of a live call that was sent after it', async () => {
    const { circuit } = await circuitWith();
    await begin(circuit, CAN_WAIT).fail(errorOf({ status, retryAfter: 600 }));
    const waiter = begin(circuit, CAN_WAIT);
    await tick(100);
    expect([waiter.started, await succeed(circuit)]).toEqual([false, 'ok']);
    await tick();
    expect(waiter.started).toBe(true);
  });

  test('is not disproved by a call that was sent before it', async () => {
    const { circuit } = await circuitWith();
    const [first, earlier] = [begin(circuit, CAN_WAIT), begin(circuit, CAN_WAIT)];
    await tick(5);
    await first.fail(errorOf({ status, retryAfter: 600 }));
    await earlier.succeed();
    const waiter = begin(circuit, CAN_WAIT);
    await tick(100);
    expect(waiter.started).toBe(false);
  });
});

test("a 503's hint never stops live calls from probing", async () => {
  const { circuit } = await circuitWith();
  await fail(circuit, 10, errorOf({ status: 503, retryAfter: 60 }));
  expect(circuit.state).toBe('open');
  await tick(1000);
  await succeed(circuit, 3);
  expect(circuit.state).toBe('closed');
});
