import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { boom, circuitWith, outcomeOf, succeed, timed } from '../support/calls.js';

describe('the retry budget', () => {
  const retried = async (circuit) => {
    // The retry is aborted, so that it neither counts nor gives back what it took.
    const work = vi.fn().mockRejectedValueOnce(boom).mockRejectedValue(AbortSignal.abort().reason);
    const retry = { attempts: 2, delay: 0 };
    const call = outcomeOf(circuit.execute(work, { retry }));
    await tick(1);
    await call;
    return work.mock.calls.length === 2;
  };

  test('gets back what a retry took if it succeeds, and no more', async () => {
    const { circuit } = await circuitWith({ retryBudget: { ratio: 0, burst: 2 } });
    const work = vi.fn().mockRejectedValueOnce(boom).mockRejectedValueOnce(boom);
    const call = circuit.execute(work, { retry: { delay: 0 } });
    await tick(5);
    await call;
    expect([await retried(circuit), await retried(circuit)]).toEqual([true, false]);
  });

  test('lasts where a quarter of attempts fail, at 5 calls a second', async () => {
    const { circuit } = await circuitWith({ retry: true });
    const random = xoroshiro128plus(1);
    const work = () => (uniformFloat64(random) < 0.25 ? Promise.reject({ status: 503 }) : 'ok');
    const calls: Promise<unknown>[] = [];
    for (let i = 0; i < 1000; i++) {
      calls.push(outcomeOf(circuit.execute(work)));
      await tick(200);
    }
    await tick(1000);
    const lost = (await Promise.all(calls)).filter((answer) => answer !== 'ok');
    expect(lost.length).toBeLessThanOrEqual(40);
  });

  test('is earned by calls with a timeout too, and not by their retries', async () => {
    const { circuit } = await circuitWith({
      timeout: '1s',
      retryBudget: { ratio: 0.25, burst: 1 },
    });
    expect([await retried(circuit), await retried(circuit)]).toEqual([true, false]);
    await succeed(circuit, 2);
    expect(await retried(circuit)).toBe(true);
  });

  test('of false allows any number of retries, also after one has been spent', async () => {
    const { circuit } = await circuitWith({ retryBudget: { ratio: 0, burst: 1 } });
    await retried(circuit);
    circuit.configure({ retryBudget: false });
    for (let i = 0; i < 3; i++) expect(await retried(circuit)).toBe(true);
    circuit.configure({ retryBudget: { ratio: 0, burst: 1 } });
    expect(await retried(circuit)).toBe(false);
  });

  test.each([
    ['a first try that is refused', (circuit) => (circuit.forceOpen(), succeed(circuit))],
    ['a success', succeed],
  ])('gets nothing back from %s', async (_, call) => {
    const { circuit } = await circuitWith({ retry: true, retryBudget: { ratio: 0, burst: 1 } });
    await retried(circuit);
    await call(circuit);
    circuit.forceClosed();
    expect(await retried(circuit)).toBe(false);
  });

  test.each([
    ['a waiter with no adaptive limit', { maxWait: '1h', adaptive: false }, false],
    ['a job in a dry run', { adaptive: true, maxWait: '1h', enforce: false }, true],
    ['a live call on an adaptive circuit', { adaptive: true }, false],
    [
      'a job with other limits too',
      { adaptive: true, maxWait: '1h', bulkhead: { maxConcurrent: 5 } },
      true,
    ],
  ])('is spent, and %s is retried: %j', async (_, options, isRetried) => {
    const { circuit } = await circuitWith({ ...options, retryBudget: { ratio: 0, burst: 1 } });
    await retried(circuit);
    expect(await retried(circuit)).toBe(isRetried);
  });
});

test('a failure whose server says not to retry is not retried', async () => {
  const { circuit } = await circuitWith({ retry: true });
  const error = Object.assign(new Error(), { status: 500, headers: { 'x-should-retry': 'false' } });
  const work = vi.fn().mockRejectedValue(error);
  await timed(circuit.execute(work));
  expect(work).toHaveBeenCalledOnce();
});
