import { describe, expect, test, vi } from 'vitest';
import { boot } from '../support/app.js';
import { boom, circuitWith, timed } from '../support/calls.js';

const asking = (seconds) => ({ status: 429, headers: { 'retry-after': `${seconds}` } });

/** The waits between the attempts of a call that always fails. */
async function waitsOf(retry, error: unknown = boom, options = {}) {
  const { circuit, events, logs } = await circuitWith({ retry, ...options });
  await timed(circuit.execute(() => Promise.reject(error)));
  const waits = events.filter(({ type }) => type === 'retry').map(({ delayMs }) => delayMs);
  return { waits, logs, circuit };
}

describe('retry.delay as a function', () => {
  test('is given the error and the attempt that failed, and is followed exactly', async () => {
    const delay = vi.fn((_, attempt) => (attempt === 1 ? ' 30S ' : 0));
    const { waits, circuit } = await waitsOf({ delay });
    expect(waits).toEqual([30_000, 0]);
    expect(delay.mock.calls).toEqual([
      [boom, 1],
      [boom, 2],
    ]);
    expect(circuit.options().retry).toMatchObject({ delay: 'function' });
  });

  test.each([
    ['is capped by a maxDelay that is named', { maxDelay: '5s' }, boom, [5000, 5000]],
    ['outlasts a shorter hint', {}, asking(15), [20_000, 20_000]],
    ['gives up on a hint beyond both it and maxDelay', {}, asking(30), []],
    ['gives way to a longer hint', { delay: () => '1s' }, asking(3), [3000, 3000]],
    [
      'leaves undefined to the default',
      { delay: () => undefined, jitter: false },
      boom,
      [200, 400],
    ],
  ])('%s', async (_, retry, error, expected) => {
    expect((await waitsOf({ delay: () => '20s', ...retry }, error)).waits).toEqual(expected);
  });

  test('is followed for a job too', async () => {
    const job = { adaptive: true, maxWait: '1h' };
    const { waits } = await waitsOf({ attempts: 6, delay: () => 200 }, boom, job);
    expect(waits).toEqual([200, 200, 200, 200, 200]);
  });

  test.each([
    ['throws', (error) => error.body.wait, /TypeError/],
    ['returns no duration', () => 'soon', /soon.*duration/],
    ['returns NaN', () => NaN, /NaN.*duration/],
    ['returns a negative time', () => -1, /-1.*duration/],
  ])('that %s is logged, and the default applies', async (_, delay, cause) => {
    const { waits, logs } = await waitsOf({ delay, jitter: false });
    expect(waits).toEqual([200, 400]);
    expect(logs).toEqual([expect.stringMatching(cause)]);
    expect(logs[0]).toContain('retry.delay');
  });

  test('fails the boot if it is async', async () => {
    const circuits = { dep: { retry: { delay: async () => 1 } } };
    await expect(boot({ circuits })).rejects.toThrow(/retry\.delay.*not async/);
  });
});

test('the retry and fallback events carry the error, but not into a log', async () => {
  const { circuit, events } = await circuitWith({ retry: { attempts: 2 } });
  const last = new Error('again');
  const work = vi.fn().mockRejectedValueOnce(boom).mockRejectedValue(last);
  await timed(circuit.execute(work, { fallback: () => 'none' }));
  expect(events.map(({ type, error }) => [type, error])).toEqual([
    ['retry', boom],
    ['fallback', last],
  ]);
  expect(events.flatMap(Object.keys)).not.toContain('error');
});
