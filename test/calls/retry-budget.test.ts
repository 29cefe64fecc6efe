import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { boom, circuitWith, outcomeOf, succeed, timed } from '../support/calls.js';

describe('the retry budget', () => {
  const retried = async (circuit) => {
    const work = vi.fn().mockRejectedValueOnce(boom).mockResolvedValue('ok');
    const retry = { attempts: 2, delay: 0 };
    const call = outcomeOf(circuit.execute(work, { retry }));
    await tick(1);
    return (await call) === 'ok';
  };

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
    ['a waiter with no adaptive limit', { maxWait: '1h' }, false],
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
