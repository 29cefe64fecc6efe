import { CircuitOpenError, FailedResultError } from 'nestjs-circuit-breaker';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { boom, circuitWith, never, outcomeOf, succeed } from '../support/calls.js';

const failing = () => Promise.reject(boom);

/** Runs a call to its end, and returns its outcome and when each attempt began. */
async function run(circuit, work, options?) {
  const start = performance.now();
  const times: number[] = [];
  const outcome = outcomeOf(
    circuit.execute((context) => (times.push(performance.now() - start), work(context)), options),
  );
  await vi.runAllTimersAsync();
  return { outcome: await outcome, times };
}

describe('retry', () => {
  test('is off by default', async () => {
    const { circuit } = await circuitWith();
    expect(await run(circuit, failing)).toEqual({ outcome: boom, times: [0] });
  });

  test('gives the real value after two failures, and the fallback once after three', async () => {
    const { circuit, events } = await circuitWith({ retry: true });
    const fallback = vi.fn(() => 'spare');
    const third = ({ attempt }) => (attempt < 3 ? failing() : 'real');
    expect((await run(circuit, third, { fallback })).outcome).toBe('real');
    expect(events).toMatchObject([
      { type: 'retry', attempt: 2 },
      { type: 'retry', attempt: 3 },
    ]);
    expect((await run(circuit, failing, { fallback })).outcome).toBe('spare');
    expect(fallback.mock.calls).toEqual([[boom]]);
    expect(circuit.snapshot().totals).toMatchObject({ failures: 5, retries: 4, fallbacks: 1 });
  });

  test.each([
    [
      { attempts: 5, delay: 100, factor: 3, maxDelay: '1s', jitter: false },
      [0, 100, 400, 1300, 2300],
    ],
    [true, [0, 50, 150]],
    [false, [0]],
  ])("waits as the call's own %j says", async (retry, times) => {
    const { circuit } = await circuitWith({ retry: { attempts: 9 } });
    vi.spyOn(Math, 'random').mockReturnValue(0.25);
    expect(await run(circuit, failing, { retry })).toEqual({ outcome: boom, times });
  });

  test('gives each attempt its own timeout and signal', async () => {
    const { circuit } = await circuitWith({ timeout: 50, retry: { jitter: false } });
    const work = ({ attempt, signal }) => (attempt === 1 ? never() : signal.aborted);
    expect(await run(circuit, work)).toEqual({ outcome: false, times: [0, 250] });
  });

  const asking = (value) => new Response('', { status: 503, headers: { 'Retry-After': value } });

  test.each([
    ['seconds', () => asking('3'), 3000],
    ['the longest allowed', () => asking('10'), 10_000],
    ['a date', () => asking(new Date(Date.now() + 4000).toUTCString()), 4000],
    ['a date in the past', () => asking(new Date(0).toUTCString()), 200],
    ['nonsense', () => asking('soon'), 200],
    [
      "an error's response",
      () => Promise.reject({ response: { headers: { 'retry-after': '2' } } }),
      2000,
    ],
    ["an error's own headers", () => Promise.reject({ headers: { 'retry-after': '2' } }), 2000],
    ['a thrown undefined', () => Promise.reject(undefined), 200],
  ])('follows a Retry-After of %s', async (_, work, wait) => {
    const { circuit, logs } = await circuitWith({ retry: { attempts: 2, jitter: false } });
    vi.setSystemTime(new Date('2030-01-01'));
    expect((await run(circuit, work)).times).toEqual([0, wait]);
    expect(logs).toEqual([]);
  });

  test('gives up when Retry-After is beyond maxDelay, and hands the response over', async () => {
    const { circuit } = await circuitWith({ retry: true });
    const response = asking('11');
    expect(await run(circuit, () => response)).toEqual({ outcome: response, times: [0] });
    expect(response.bodyUsed).toBe(false);
  });

  test('asks retryIf about each failure', async () => {
    const retryIf = vi.fn((_, attempt) => attempt < 2);
    const { circuit } = await circuitWith({ retry: { attempts: 5, retryIf } });
    expect((await run(circuit, failing)).times).toHaveLength(2);
    expect(retryIf.mock.calls).toEqual([
      [boom, 1],
      [boom, 2],
    ]);
  });

  test('stops at once when its own failure opens the circuit', async () => {
    const retry = { attempts: 5, jitter: false };
    const { circuit } = await circuitWith({ failureThreshold: 2, openDuration: 1, retry });
    const { outcome, times } = await run(circuit, ({ attempt }) =>
      Promise.reject(`error ${attempt}`),
    );
    expect(outcome).toBeInstanceOf(CircuitOpenError);
    expect([outcome.cause, times]).toEqual(['error 2', [0, 200]]);
  });

  test('goes on in a dry run, though the circuit opens', async () => {
    const { circuit } = await circuitWith({ failureThreshold: 1, enforce: false, retry: true });
    expect((await run(circuit, failing)).times).toHaveLength(3);
  });

  test('stops when the circuit opens between attempts', async () => {
    const { circuit } = await circuitWith({ retry: { jitter: false } });
    setTimeout(() => circuit.forceOpen(), 100);
    const { outcome, times } = await run(circuit, failing);
    expect([outcome.code, outcome.cause, times]).toEqual(['CIRCUIT_OPEN', boom, [0]]);
  });

  test('stops when the caller aborts between attempts', async () => {
    const { circuit } = await circuitWith({ retry: { jitter: false } });
    const caller = new AbortController();
    setTimeout(() => caller.abort('gone'), 100);
    const { signal } = caller;
    expect(await run(circuit, failing, { signal })).toEqual({ outcome: 'gone', times: [0] });
    expect(circuit.snapshot().totals).toMatchObject({ failures: 1, ignored: 0 });
  });
});

describe('the retry budget', () => {
  async function budgeted(retryBudget?) {
    const { circuit } = await circuitWith({ retry: { delay: 0 }, retryBudget });
    circuit.forceClosed();
    const attemptsOf = async (calls) => {
      let attempts = 0;
      for (let i = 0; i < calls; i++)
        void outcomeOf(circuit.execute(() => (attempts++, failing())));
      await vi.runAllTimersAsync();
      return attempts;
    };
    return { circuit, attemptsOf };
  }

  test('holds 10,000 failing calls to a tenth more attempts, plus the burst', async () => {
    const { circuit } = await budgeted();
    let attempts = 0;
    for (let i = 0; i < 10_000; i++) {
      void outcomeOf(circuit.execute(() => (attempts++, failing())));
      for (let turn = 0; turn < 3; turn++) await Promise.resolve();
    }
    await vi.runAllTimersAsync();
    expect(attempts).toBeLessThanOrEqual(11_010);
    expect(attempts).toBeGreaterThan(11_000);
  });

  test('earns one retry for ten calls, and one for every 10 s, up to the burst', async () => {
    const { circuit, attemptsOf } = await budgeted({ burst: 3 });
    await tick(1_000_000);
    expect(await attemptsOf(5)).toBe(5 + 3);
    await succeed(circuit, 9);
    expect(await attemptsOf(1)).toBe(1 + 1);
    await tick(20_000);
    expect(await attemptsOf(5)).toBe(5 + 2);
    await succeed(circuit, 1000);
    expect(await attemptsOf(5)).toBe(5 + 3);
  });

  test('can be turned off', async () => {
    expect(await (await budgeted(false)).attemptsOf(100)).toBe(300);
  });
});

describe('a fallback', () => {
  test('covers failures, failed results and refusals', async () => {
    const { circuit, events } = await circuitWith({ failureThreshold: 2 });
    const options = { fallback: (error) => error };
    const response = new Response('', { status: 500 });
    expect(await circuit.execute(failing, options)).toBe(boom);
    const failedResult = await circuit.execute(() => response, options);
    expect(failedResult).toBeInstanceOf(FailedResultError);
    expect(failedResult.result).toBe(response);
    expect(await circuit.execute(failing, options)).toBeInstanceOf(CircuitOpenError);
    expect(events.filter(({ type }) => type === 'fallback')).toHaveLength(3);
  });

  test("covers another circuit's refusal, which counts for nothing here", async () => {
    const { circuit, registry } = await circuitWith();
    const inner = registry.getOrCreate('inner');
    inner.forceOpen();
    expect(await circuit.execute(() => inner.execute(never), { fallback: () => 'spare' })).toBe(
      'spare',
    );
    expect(circuit.snapshot().totals).toMatchObject({ ignored: 1, failures: 0 });
    const returned = await succeed(inner);
    expect(await circuit.execute(() => returned, { fallback: () => 'spare' })).toBe(returned);
  });

  test('is narrowed by fallbackIf', async () => {
    const { circuit } = await circuitWith({ failureThreshold: 1 });
    const options = { fallback: () => 'spare', fallbackIf: (error) => error !== boom };
    await expect(circuit.execute(failing, options)).rejects.toBe(boom);
    expect(await circuit.execute(failing, options)).toBe('spare');
  });

  test.each([
    () => Promise.reject('own'),
    () => {
      throw 'own';
    },
  ])('that fails gives its own error', async (fallback) => {
    const { circuit } = await circuitWith();
    await expect(circuit.execute(failing, { fallback })).rejects.toBe('own');
  });

  test('stays out of fifty 404s, as do retry and the rules', async () => {
    const { circuit } = await circuitWith({ retry: true });
    const notFound = Object.assign(new Error('missing'), { status: 404 });
    for (let i = 0; i < 50; i++) {
      const call = circuit.execute(() => Promise.reject(notFound), { fallback: () => 'spare' });
      await expect(call).rejects.toBe(notFound);
    }
    expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { successes: 50 } });
  });
});

describe.each([
  [
    'throws',
    () => {
      throw new Error('oops');
    },
  ],
  ['rejects', () => Promise.reject(new Error('oops'))],
])("a user's function that %s leaves the caller the work's own outcome", (_, broken: any) => {
  test.each([
    ['classifyError', { classifyError: broken }, {}],
    ['retryIf', { retry: { retryIf: broken } }, {}],
    ['fallbackIf', {}, { fallback: () => 'spare', fallbackIf: broken }],
  ])('%s', async (name, options, callOptions) => {
    const { circuit, logs } = await circuitWith(options);
    for (let i = 0; i < 3; i++) {
      expect(await run(circuit, failing, callOptions)).toEqual({ outcome: boom, times: [0] });
    }
    expect(circuit.snapshot().totals.failures).toBe(3);
    expect(logs).toEqual([
      `error: Circuit "dep": ${name} threw, and the error was ignored: "Error: oops".`,
    ]);
  });

  test('classifyResult', async () => {
    const { circuit, logs } = await circuitWith({ classifyResult: broken });
    expect(await succeed(circuit)).toBe('ok');
    expect(logs).toEqual([expect.stringContaining('classifyResult threw')]);
  });

  test('a listener', async () => {
    const { circuit, registry, logs } = await circuitWith({ failureThreshold: 1 });
    const next = vi.fn();
    registry.on('opened', broken);
    registry.on('opened', next);
    expect((await run(circuit, failing)).outcome).toBe(boom);
    expect(next).toHaveBeenCalledOnce();
    expect(logs).toContainEqual(expect.stringContaining("A listener for 'opened' threw"));
  });
});
