import { getEventListeners } from 'node:events';
import { CallTimeoutError, currentSignal } from 'nestjs-circuit-breaker';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, never, outcomeOf, sleep, succeed } from '../support/calls.js';

describe('a timeout', () => {
  test('aborts only the attempt that ran out', async () => {
    const { circuit, events } = await circuitWith({ timeout: '1s' });
    const first = begin(circuit);
    const { signal } = first.context;
    await tick(999);
    const second = begin(circuit);
    expect(signal.aborted).toBe(false);
    await tick(1);
    const third = begin(circuit);

    const error = await first.outcome;
    expect(error).toBeInstanceOf(CallTimeoutError);
    expect(error).toMatchObject({ code: 'TIMEOUT', circuit: 'dep', timeoutMs: 1000, status: 504 });
    expect(signal.reason).toBe(error);
    expect([second, third].map((call) => call.context.signal.aborted)).toEqual([false, false]);
    expect(circuit.snapshot().totals).toMatchObject({ failures: 1, timeouts: 1 });
    expect(events).toMatchObject([{ type: 'timeout', timeoutMs: 1000 }]);
  });

  test('shows in a signal that is first asked for afterwards', async () => {
    const { circuit } = await circuitWith({ timeout: 10 });
    const call = begin(circuit);
    await tick(10);
    expect(call.context.signal.reason).toBe(await call.outcome);
  });

  test.each(['succeed', 'fail'])('is final, though the work goes on to %s', async (end) => {
    const { circuit } = await circuitWith({ timeout: 10 });
    const call = begin(circuit);
    await tick(10);
    expect(await call[end]()).toBeInstanceOf(CallTimeoutError);
    await tick();
    expect(circuit.snapshot().totals).toMatchObject({ failures: 1, successes: 0 });
  });

  test('leaves no timer after a success, and never aborts its signal', async () => {
    const { circuit } = await circuitWith({ timeout: 10 });
    const call = begin(circuit);
    await call.succeed();
    expect(vi.getTimerCount()).toBe(0);
    await tick(20);
    expect(call.context.signal.aborted).toBe(false);
  });

  test.each([
    [50, 'TIMEOUT'],
    [200, 'done'],
    [false, 'done'],
  ])("of the call's own (%s) wins over the circuit's", async (timeout: any, expected) => {
    const { circuit } = await circuitWith({ timeout: 75 });
    const call = outcomeOf(
      circuit.execute(() => sleep(timeout === 50 ? 60 : 100, 'done'), { timeout }),
    );
    await tick(100);
    expect((await call).code ?? (await call)).toBe(expected);
  });
});

describe("a caller's signal", () => {
  test('cancels the call, which counts for nothing and has no retry or fallback', async () => {
    const { circuit } = await circuitWith({ timeout: '1s' });
    const caller = new AbortController();
    const call = begin(circuit, { signal: caller.signal, retry: true, fallback: () => 'spare' });
    caller.abort('gone');
    expect(await call.outcome).toBe('gone');
    expect(call.context.signal.reason).toBe('gone');
    expect(circuit.snapshot().totals).toMatchObject({ ignored: 1, failures: 0, retries: 0 });
    expect(vi.getTimerCount()).toBe(0);
  });

  test('keeps the work from starting if it has aborted already', async () => {
    const { circuit } = await circuitWith();
    const call = begin(circuit, { signal: AbortSignal.abort('gone') });
    expect([call.started, await call.outcome]).toEqual([false, 'gone']);
  });

  test.each([undefined, () => 'spare'])('is a failure if it is a deadline', async (fallback) => {
    const { circuit } = await circuitWith();
    const caller = new AbortController();
    const call = begin(circuit, { signal: caller.signal, retry: true, fallback });
    caller.abort(new DOMException('late', 'TimeoutError'));
    expect(await call.outcome).toBe(fallback ? 'spare' : caller.signal.reason);
    expect(circuit.snapshot().totals).toMatchObject({ failures: 1, retries: 0 });
  });

  test('shared by 10,000 calls has one listener, and then none', async () => {
    const { circuit } = await circuitWith();
    const { signal } = new AbortController();
    const [last, ...calls] = Array.from({ length: 10_000 }, () => begin(circuit, { signal }));
    await Promise.all(calls.map((call, i) => (i % 2 ? call.succeed() : call.fail())));
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    await last.succeed();
    expect(getEventListeners(signal, 'abort')).toHaveLength(0);
  });

  test('cancels all the calls that share it', async () => {
    const { circuit } = await circuitWith();
    const caller = new AbortController();
    const calls = [1, 2, 3].map(() => begin(circuit, { signal: caller.signal }));
    caller.abort(null);
    expect(await Promise.all(calls.map((call) => call.outcome))).toEqual([null, null, null]);
  });

  test('that a listener aborts during admission frees the probe place', async () => {
    const { circuit, registry } = await circuitWith({ openDuration: 10 });
    const caller = new AbortController();
    registry.on('half-opened', () => caller.abort('gone'));
    circuit.trip();
    await tick(10);
    const call = begin(circuit, { signal: caller.signal });
    expect([call.started, await call.outcome]).toEqual([false, 'gone']);
    expect(await succeed(circuit)).toBe('ok');
  });

  test.each(['opened', 'refused', 'timeout', 'retry'] as const)(
    "that a listener for '%s' aborts ends the call with no fallback and no timer",
    async (type) => {
      const failureThreshold = type === 'retry' ? 9 : 1;
      const { circuit, registry } = await circuitWith({ timeout: 10, failureThreshold });
      const caller = new AbortController();
      const fallback = vi.fn();
      registry.on(type, () => caller.abort('gone'));
      const call = begin(circuit, { signal: caller.signal, retry: { jitter: false }, fallback });
      await tick(10);
      expect(await call.outcome).toBe('gone');
      expect([fallback.mock.calls.length, vi.getTimerCount()]).toEqual([0, 0]);
      expect(circuit.snapshot().totals).toMatchObject({ failures: 1, ignored: 0, fallbacks: 0 });
    },
  );
});

describe('currentSignal()', () => {
  test.each([{ timeout: '1s' }, { signal: new AbortController().signal }])(
    "is the attempt's own signal, at any depth and after any await",
    async (options) => {
      const { circuit } = await circuitWith();
      const deep = () => sleep(5).then(currentSignal);
      const call = circuit.execute(async ({ signal }) => signal === (await deep()), options);
      await tick(5);
      expect(await call).toBe(true);
    },
  );

  test('is undefined where nothing can cancel the work', async () => {
    const { circuit } = await circuitWith({ adaptive: false });
    expect([currentSignal(), await circuit.execute(currentSignal)]).toEqual([undefined, undefined]);
  });
});

describe('an enclosing attempt', () => {
  async function nested() {
    const { circuit, registry } = await circuitWith({ timeout: 100 });
    return { outer: circuit, inner: registry.getOrCreate('inner') };
  }

  test.each([
    [0, { failures: 1, ignored: 0 }],
    [50, { failures: 1, ignored: 0 }],
    [51, { failures: 0, ignored: 1 }],
  ])(
    'cancels a call begun at %d of its 100 ms, and blames it for half or more',
    async (at, totals) => {
      const { outer, inner } = await nested();
      let call;
      await tick(1000);
      const result = outcomeOf(
        outer.execute(async () => {
          await sleep(at);
          call = begin(inner);
          await call.outcome;
        }),
      );
      await tick(100);
      expect(await call.outcome).toBe(await result);
      expect(call.context.signal.aborted).toBe(true);
      expect(inner.snapshot().totals).toMatchObject(totals);
    },
  );

  test('that its caller aborts blames nobody', async () => {
    const { outer, inner } = await nested();
    const caller = new AbortController();
    const result = outcomeOf(outer.execute(() => inner.execute(never), { signal: caller.signal }));
    await tick(50);
    caller.abort('gone');
    expect(await result).toBe('gone');
    expect(inner.snapshot().totals).toMatchObject({ failures: 0, ignored: 1 });
  });

  /** Returns a function that runs code in the context of an attempt that has timed out. */
  async function leakedContext(outer, work) {
    const { AsyncResource } = await import('node:async_hooks');
    let scope;
    void outcomeOf(outer.execute(() => ((scope = new AsyncResource('pool')), work())));
    await tick(100);
    return (run) => scope.runInAsyncScope(run);
  }

  test('that timed out stops the calls that its work goes on to make', async () => {
    const { outer, inner } = await nested();
    const within = await leakedContext(outer, () => sleep(200));
    expect(await within(() => succeed(inner))).toBeInstanceOf(CallTimeoutError);
    await tick(100);
    expect(await within(() => succeed(inner))).toBe('ok');
  });

  test('that never ends loses its hold after a minute', async () => {
    const { outer, inner } = await nested();
    const within = await leakedContext(outer, never);
    await tick(59_999);
    expect(within(currentSignal).aborted).toBe(true);
    await tick(1);
    expect(await within(() => succeed(inner))).toBe('ok');
  });
});
