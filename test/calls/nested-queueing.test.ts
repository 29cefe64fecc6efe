import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { circuitWith, never, outcomeOf, sleep } from '../support/calls.js';
import { deadline, totalsOf } from '../support/services.js';

const times = (count, make) => Array.from({ length: count }, make);
const healthy = () => sleep(50, 'ok');
const fanOut = (circuit, count, work, options?) =>
  circuit.execute(async () => {
    // Calls that start together each have their slot before any makes a nested call.
    await sleep(1);
    return Promise.all(times(count, () => circuit.execute(work)));
  }, options);

describe('time that nested calls spend in our own queue', () => {
  const bulkhead = { maxConcurrent: 10 };

  test.each([
    ['a bulkhead', { bulkhead, timeout: '1s' }, () => ({})],
    ["a bulkhead, under the caller's deadline", { bulkhead }, () => ({ signal: deadline(1000) })],
    ['a bulkhead, on an adaptive circuit', { bulkhead, timeout: '1s', adaptive: true }, () => ({})],
    [
      'a rate limit',
      { rateLimit: { limit: 20, per: 500 }, maxWait: '1m', timeout: '1s' },
      () => ({}),
    ],
  ])('does not count against the dependency: %s', async (_, options, callOptions) => {
    const { circuit, events } = await circuitWith(options);
    times(10, () => outcomeOf(fanOut(circuit, 26, healthy, callOptions())));
    await tick(3000);
    expect(totalsOf(circuit).failures).toBe(0);
    expect(events.filter(({ type }) => type === 'opened')).toEqual([]);
  });

  test('does not hide a dependency that hangs', async () => {
    const { circuit } = await circuitWith({ bulkhead, timeout: '1s' });
    times(10, () => outcomeOf(fanOut(circuit, 26, never)));
    await tick(1000);
    expect(circuit.state).toBe('open');
  });
});

describe('while one call makes 2,000 nested calls under a bulkhead', () => {
  test.each([
    ['in its queue', { bulkhead: { maxConcurrent: 10, maxQueue: 5, queueTimeout: '1s' } }],
    ['with maxWait', { bulkhead: { maxConcurrent: 10 }, maxWait: '1s' }],
  ])('other calls that wait %s are served, and so is the one', async (_, options) => {
    const { circuit } = await circuitWith(options);
    const inFlight = { now: 0, most: 0 };
    const work = async () => {
      inFlight.most = Math.max(inFlight.most, ++inFlight.now);
      return healthy().finally(() => inFlight.now--);
    };
    const big = fanOut(circuit, 2000, work);
    const others: Promise<any>[] = [];
    for (let i = 0; i < 80; i++) {
      await tick(100);
      others.push(outcomeOf(circuit.execute(work)));
    }
    await tick(4000);
    const outcomes = (await Promise.all(others)).map((outcome) => outcome.code ?? outcome);
    expect(outcomes).toEqual(times(80, () => 'ok'));
    expect([totalsOf(circuit).successes, inFlight.most]).toEqual([2081, 10]);
    await big;
  });
});

describe.each([
  ['no queue', { maxConcurrent: 1 }, 0],
  ['a queue', { maxConcurrent: 1, maxQueue: 5, queueTimeout: 500 }, 500],
])('under a bulkhead of 1 with %s, a nested call that hangs', (_, bulkhead, queueTimeout) => {
  const timeout = 1000;
  const maxDelay = 100;

  /** How long the last of some nested calls takes, which are made one after the other. */
  async function timeOfLast(...calls) {
    const { circuit } = await circuitWith({ bulkhead });
    const outer = circuit.execute(async () => {
      let startedAt = 0;
      for (const options of calls) {
        startedAt = performance.now();
        await outcomeOf(circuit.execute(never, options));
      }
      return performance.now() - startedAt;
    });
    await tick(200_000);
    return outer;
  }

  test.each([2, 3])('keeps to the documented longest time over %d attempts', async (attempts) => {
    const retry = { attempts, delay: maxDelay, maxDelay };
    expect(await timeOfLast({ timeout, retry })).toBeLessThanOrEqual(
      attempts * (queueTimeout + timeout) + (attempts - 1) * maxDelay,
    );
  });

  test('does not hold the next one past its longest time', async () => {
    expect(await timeOfLast({ timeout }, { timeout })).toBeLessThanOrEqual(queueTimeout + timeout);
  });
});
