import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { boom, circuitWith, never, outcomeOf, timed } from '../support/calls.js';
import { totalsOf } from '../support/services.js';

test.each([
  ['as it is', (reason) => reason],
  ["inside axios's error", (reason) => ({ code: 'ERR_CANCELED', config: { signal: { reason } } })],
])("another caller's abort, %s, is retried by a call that shares its promise", async (_, wrap) => {
  const { circuit } = await circuitWith();
  const caller = new AbortController();
  const shared = outcomeOf(circuit.execute(never, { signal: caller.signal }));
  const work = vi.fn().mockResolvedValue('ok');
  work.mockImplementationOnce(() => shared.then((reason) => Promise.reject(wrap(reason))));
  const other = circuit.execute(work, { retry: true });
  caller.abort();
  expect((await timed(other))[0]).toBe('ok');
  expect(totalsOf(circuit).failures).toBe(0);
});

test('an abort is not retried by a call with no context that has made the aborted one', async () => {
  const { circuit, registry } = await circuitWith();
  const caller = new AbortController();
  const work = vi.fn(() => registry.getOrCreate('inner').execute(never, { signal: caller.signal }));
  const outer = circuit.execute(work, { retry: true });
  caller.abort();
  expect(await timed(outer)).toEqual([caller.signal.reason, 0]);
  expect(work).toHaveBeenCalledOnce();
});

describe('a call that shares a promise with another', () => {
  const ONE_RETRY = { retryBudget: { ratio: 0, burst: 1 } };

  /** The attempts that it makes, with its retry budget spent, once `cancelled` has given an error. */
  async function attemptsAfter(cancelled, { options = {}, threw = true } = {}) {
    const { circuit, registry } = await circuitWith({ ...ONE_RETRY, ...options });
    await Promise.all([
      outcomeOf(circuit.execute(() => Promise.reject(boom), { retry: true })),
      tick(300),
    ]);
    const shared = cancelled(registry.getOrCreate('other'));
    const work = vi.fn(() => shared.then((error) => (threw ? Promise.reject(error) : error)));
    await timed(circuit.execute(work, { retry: { attempts: 2, delay: 0 }, timeout: '1h' }));
    return work.mock.calls.length;
  }

  const aborted = (other) => {
    const caller = new AbortController();
    setTimeout(() => caller.abort(), 10);
    return outcomeOf(other.execute(never, { signal: caller.signal }));
  };

  test("needs no budget to retry after that one's abort, but does after its timeout", async () => {
    expect(await attemptsAfter(aborted)).toBe(2);
    expect(await attemptsAfter((other) => outcomeOf(other.execute(never, { timeout: 10 })))).toBe(
      1,
    );
  });

  test('is not retried if it returns that abort, or classes it as a success', async () => {
    const classifyError = (error) => (error === boom ? 'failure' : 'success');
    expect(await attemptsAfter(aborted, { threw: false })).toBe(1);
    expect(await attemptsAfter(aborted, { options: { classifyError } })).toBe(1);
  });
});
