import { getEventListeners } from 'node:events';
import { CallTimeoutError, CircuitBreaker, currentSignal, detached } from 'nestjs-circuit-breaker';
import { firstValueFrom, NEVER, of } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { boot, tick } from '../support/app.js';
import {
  begin,
  boom,
  circuitWith,
  fail,
  never,
  outcomeOf,
  sleep,
  succeed,
} from '../support/calls.js';
import { collectGarbage, deadline, serviceOf, totalsOf } from '../support/services.js';

async function nested(innerOptions = {}) {
  const made = await circuitWith({ timeout: 100 });
  return { ...made, outer: made.circuit, inner: made.registry.getOrCreate('inner', innerOptions) };
}

/** What two calls end with, that the work makes after its timeout and after `first`. */
async function afterTimeout({ outer, inner }, first, call = () => succeed(inner)) {
  const outcomes: any[] = [];
  void outcomeOf(
    outer.execute(async (context) => {
      await first(context);
      outcomes.push(await call(), await call());
    }),
  );
  await tick(500);
  return outcomes.map((outcome) => outcome?.code ?? outcome);
}

describe('a cancellation reaches the work once', () => {
  test('through a call in flight', async () => {
    const made = await nested();
    expect(await afterTimeout(made, () => begin(made.inner).outcome)).toEqual(['ok', 'ok']);
    expect([made.logs, totalsOf(made.inner).refused]).toEqual([
      [expect.stringContaining('had a call time out')],
      0,
    ]);
  });

  test('through its signal', async () => {
    const made = await nested();
    expect(await afterTimeout(made, ({ signal }) => sleep(200, signal))).toEqual(['ok', 'ok']);
  });

  test('or else by rejecting its next call, which is counted and logged', async () => {
    const made = await nested();
    expect(await afterTimeout(made, () => sleep(200))).toEqual(['TIMEOUT', 'ok']);
    await afterTimeout(made, () => sleep(200));
    expect(totalsOf(made.inner)).toMatchObject({ refused: 2, successes: 2, ignored: 0 });
    expect(made.events).toContainEqual(
      expect.objectContaining({ type: 'refused', circuit: 'inner', reason: 'cancelled' }),
    );
    expect(made.logs).toEqual([
      expect.stringContaining('had a call time out'),
      expect.stringMatching(/^warn: Circuit "inner": a call was rejected.*detached\(\)/),
    ]);
  });

  test('and not through a signal that only an earlier nested call asked for', async () => {
    const made = await nested();
    const first = () => made.inner.execute(currentSignal).then(() => sleep(200));
    expect(await afterTimeout(made, first)).toEqual(['TIMEOUT', 'ok']);
  });

  test('after which calls have a signal of their own, and outlive the work', async () => {
    const made = await nested();
    const cleanUp = () => made.inner.execute(() => sleep(10).then(() => currentSignal()!.aborted));
    expect(await afterTimeout(made, () => begin(made.inner).outcome, cleanUp)).toEqual([
      false,
      false,
    ]);
  });

  test.each(['execute', 'execute$', 'stream'])(
    'so a timer started in %s loses at most one call',
    async (kind) => {
      const { outer, inner } = await nested();
      const { AsyncResource } = await import('node:async_hooks');
      let timerContext;
      const call = outer[kind](() => ((timerContext = new AsyncResource('timer')), never()));
      void outcomeOf(
        kind === 'execute' ? call : kind === 'stream' ? call.next() : firstValueFrom(call),
      );
      await tick(100);
      for (let i = 0; i < 5; i++) await timerContext.runInAsyncScope(() => succeed(inner));
      expect(totalsOf(inner)).toMatchObject({ refused: 1, successes: 4 });
    },
  );
});

describe('detached', () => {
  test('runs a call outside the enclosing one, and leaves the cancellation for the next', async () => {
    const made = await nested();
    let signal;
    const first = () =>
      detached(() => ((signal = currentSignal()), made.inner.execute(() => sleep(200))));
    expect(await afterTimeout(made, first)).toEqual(['TIMEOUT', 'ok']);
    expect([signal, totalsOf(made.inner).successes]).toEqual([undefined, 2]);
    expect(detached(() => 7)).toBe(7);
  });

  test.each([
    [{ detached: 'true' }, undefined, ['ok', 'ok']],
    [{}, { detached: true }, ['ok', 'ok']],
    [{ detached: true }, { detached: false }, ['TIMEOUT', 'ok']],
  ])('is an option of a circuit (%j) and of a call (%j)', async (circuit, call: any, expected) => {
    const made = await nested(circuit);
    const work = () => (currentSignal()?.aborted ? 'aborted' : 'ok');
    const outcomes = await afterTimeout(
      made,
      () => sleep(200),
      () => outcomeOf(made.inner.execute(work, call)),
    );
    expect(outcomes).toEqual(expected);
  });

  test('is how listeners run', async () => {
    const { outer, inner, registry } = await nested();
    const heard: any[] = [];
    registry.on('fallback', () => heard.push(currentSignal()));
    registry.events$.subscribe(({ type }) => type === 'fallback' && heard.push(currentSignal()));
    await outer.execute(() => inner.execute(() => Promise.reject(boom), { fallback: () => 1 }));
    expect(heard).toEqual([undefined, undefined]);
  });
});

describe('eleven callers that share a protected refresh, of whom the first times out', () => {
  async function share(detach, circuitOf) {
    const made = await nested({ detached: detach });
    let refresh;
    const work = () => (refresh ??= made.inner.execute(() => sleep(120, 'token')));
    const calls = [outcomeOf(made.outer.execute(work))];
    await tick(50);
    for (let i = 0; i < 10; i++) calls.push(outcomeOf(circuitOf(made).execute(work)));
    await tick(100);
    return { ...made, outcomes: (await Promise.all(calls)).slice(1) };
  }

  test.each([
    ['the same circuit', ({ outer }) => outer],
    ['another', ({ registry }) => registry.getOrCreate('other')],
  ])('are ignored on %s', async (_, circuitOf) => {
    const made = await share(false, circuitOf);
    expect(made.outcomes[0]).toBeInstanceOf(CallTimeoutError);
    expect(totalsOf(circuitOf(made)).ignored).toBe(10);
    expect(totalsOf(made.outer).failures).toBe(1);
  });

  test('succeed with detached', async () => {
    const { outcomes } = await share(true, ({ outer }) => outer);
    expect(outcomes).toEqual(Array(10).fill('token'));
  });

  test('are ignored when the first caller left, whatever its reason, which later counts again', async () => {
    const { circuit } = await circuitWith();
    const [caller, reason] = [new AbortController(), new Error('the user left')];
    const shared = circuit.execute(never, { signal: caller.signal });
    const other = outcomeOf(circuit.execute(() => shared));
    caller.abort(reason);
    expect(await other).toBe(reason);
    expect(totalsOf(circuit)).toMatchObject({ ignored: 2, failures: 0 });
    await fail(circuit, 1, reason);
    expect(totalsOf(circuit).failures).toBe(1);
  });

  test('are ignored if they began first, and after the fact', async () => {
    const { outer, registry } = await nested();
    const other = registry.getOrCreate('other', { timeout: '1s' });
    const early = begin(other);
    const timedOut = begin(outer);
    await tick(100);
    await early.fail(await timedOut.outcome);
    await fail(other, 1, new Error('wrapped', { cause: await timedOut.outcome }));
    expect(totalsOf(other)).toMatchObject({ ignored: 2, failures: 0 });
  });
});

describe('a nested call', () => {
  test('rejects with an AbortError, and is ignored, when an Observable is unsubscribed', async () => {
    const { outer, inner } = await nested();
    let call;
    outer
      .execute$(() => ((call = begin(inner)), NEVER))
      .subscribe()
      .unsubscribe();
    expect(await call.outcome).toMatchObject({
      name: 'AbortError',
      message: expect.stringContaining('Nobody'),
    });
    expect(await call.outcome).not.toHaveProperty('cause');
    expect(totalsOf(inner)).toMatchObject({ ignored: 1, failures: 0 });
  });

  test.each(['gone', boom])(
    'rejects with an Error when the caller aborts with %s',
    async (reason) => {
      const { outer, inner } = await nested();
      const caller = new AbortController();
      let call;
      void outcomeOf(outer.execute(() => (call = begin(inner)).outcome, { signal: caller.signal }));
      caller.abort(reason);
      const error = await call.outcome;
      expect(error).toBeInstanceOf(Error);
      expect(reason === boom ? error : error.cause).toBe(reason);
    },
  );

  test('that was given the signal is blamed by the same rule', async () => {
    const { outer, inner } = await nested();
    void outcomeOf(
      outer.execute(async ({ signal }) => (await sleep(80), begin(inner, { signal }).outcome)),
    );
    await tick(100);
    expect(totalsOf(inner)).toMatchObject({ ignored: 1, failures: 0 });
  });

  test('with nothing of its own to cancel it has the outer signal, which outlasts it', async () => {
    const { outer, inner } = await nested();
    const signals: any[] = [];
    void outcomeOf(
      outer.execute(async () => {
        signals.push(await inner.execute(() => inner.execute(currentSignal)));
        signals.push(await inner.execute(currentSignal, { timeout: 10 }));
        await never();
      }),
    );
    await tick(100);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
  });
});

describe("a caller's signal", () => {
  test.each(['during', 'after'])(
    "still aborts the attempt's after a success, if asked for %s",
    async (when) => {
      const { circuit } = await circuitWith({ timeout: 10 });
      const caller = new AbortController();
      const [call, late] = [1, 2].map(() => begin(circuit, { signal: caller.signal }));
      const early = when === 'during' && call.context.signal;
      await Promise.all([call.succeed(), late.succeed()]);
      const signal = early || call.context.signal;
      await tick(20);
      expect(signal.aborted).toBe(false);
      caller.abort('gone');
      expect([signal.reason, late.context.signal.reason]).toEqual(['gone', 'gone']);
    },
  );

  test('that lives as long as the app keeps nothing of calls that have ended', async () => {
    const { registry } = await boot({ circuits: { dep: {} } });
    const { signal } = new AbortController();
    const listeners = () => getEventListeners(signal, 'abort').length;
    await outcomeOf(
      registry.get('dep').execute((context) => Promise.reject(context.signal), { signal }),
    );
    expect(listeners()).toBe(0);
    await registry.get('dep').execute((context) => context.signal.aborted, { signal });
    expect(listeners()).toBe(1);
    await expect.poll(() => collectGarbage().then(listeners), { timeout: 4000 }).toBe(0);
  });

  test('that has aborted already shows in the totals, with no warning', async () => {
    const { circuit, logs } = await circuitWith();
    await begin(circuit, { signal: AbortSignal.abort() }).outcome;
    expect([totalsOf(circuit).refused, logs]).toEqual([1, []]);
  });

  test('is picked from the arguments of a decorated method', async () => {
    class Service {
      @CircuitBreaker('dep', {
        adaptive: false,
        signal: (_, signal) => signal,
        fallback: () => 'spare',
      })
      async find(_query, _signal?) {
        await sleep(100);
        return currentSignal()?.aborted ?? 'no signal';
      }
    }
    const { service, logs } = await serviceOf(Service);
    const caller = new AbortController();
    const calls = [caller.signal, deadline(10), undefined, null, 'oops'].map((signal) =>
      outcomeOf(service.find('q', signal)),
    );
    caller.abort('gone');
    await tick(100);
    expect(await Promise.all(calls)).toEqual([
      'gone',
      'spare',
      'no signal',
      'no signal',
      'no signal',
    ]);
    expect(logs).toEqual([expect.stringMatching(/signal threw.*must return an AbortSignal/)]);
  });
});

describe('work that starts late has a signal that aborts:', () => {
  test('a query builder, in then()', async () => {
    const { circuit } = await circuitWith({ timeout: 10 });
    let signal;
    // oxlint-disable-next-line unicorn/no-thenable -- as query builders are
    void outcomeOf(circuit.execute(() => ({ then: () => (signal = currentSignal()) })));
    await tick(10);
    expect(signal.reason).toBeInstanceOf(CallTimeoutError);
  });

  test.each([10, false] as const)(
    'the first call of a method with no declared type (timeout: %s)',
    async (timeout) => {
      const seen: any[] = [];
      class Service {
        @CircuitBreaker('dep', { timeout })
        watch() {
          seen.push(currentSignal());
          return NEVER;
        }
        @CircuitBreaker('dep', { timeout })
        follow() {
          seen.push(outcomeOf(this.inner()));
          return NEVER;
        }
        @CircuitBreaker('inner')
        async inner() {
          await never();
        }
      }
      const { service } = await serviceOf(Service);
      const subscriptions = [service.watch(), service.follow()].map((each) =>
        each.subscribe({ error() {} }),
      );
      await tick(10);
      for (const subscription of subscriptions) subscription.unsubscribe();
      const name = timeout ? 'CallTimeoutError' : 'AbortError';
      expect([seen.length, seen[0].reason.name, (await seen[1]).name]).toEqual([2, name, name]);
    },
  );
});

test.each([
  ['an Observable', () => of(1), 'execute$()'],
  ['a generator', async function* () {}, 'stream()'],
])('execute warns when it is given %s', async (_, work: any, remedy) => {
  const { circuit, logs } = await circuitWith();
  for (const options of [undefined, { timeout: 10 }]) await circuit.execute(work, options);
  await circuit.execute(() => ({ lift: true }));
  expect(logs).toEqual([expect.stringContaining(`Use ${remedy}`)]);
});

test('a cancellation is delivered through a signal that a nested call left something listening to', async () => {
  const made = await nested();
  const body = (signal) => new Promise((resolve) => signal.addEventListener('abort', resolve));
  expect(await afterTimeout(made, () => made.inner.execute(currentSignal).then(body))).toEqual([
    'ok',
    'ok',
  ]);
});

test.each([
  ['that the timeout opened', () => {}, 'ok'],
  ['but not a kill switch', (circuit) => circuit.forceOpen(), 'CIRCUIT_OPEN'],
])('clean-up passes its own circuit, %s', async (_, act, outcome) => {
  const { circuit, registry } = await circuitWith({ timeout: 100, failureThreshold: 1 });
  const other = registry.getOrCreate('other', { openDuration: '1h' });
  other.trip();
  const first = () => begin(circuit, { timeout: false }).outcome.then(() => act(circuit));
  const targets = [circuit, other];
  const outcomes = await afterTimeout({ outer: circuit, inner: other }, first, () =>
    succeed(targets.shift()),
  );
  expect([outcomes, circuit.state]).toEqual([[outcome, 'CIRCUIT_OPEN'], 'open']);
});

test("a caller's signal reaches what a nested call with a timeout has returned", async () => {
  const { outer, inner } = await nested({ timeout: 10 });
  const caller = new AbortController();
  const signal = await outer.execute(() => inner.execute(currentSignal), { signal: caller.signal });
  caller.abort('gone');
  expect(signal.reason).toBe('gone');
});

test("a call that began first is not blamed for another's cancellation, whatever calls it has made", async () => {
  const { outer, inner, registry } = await nested();
  const other = registry.getOrCreate('other', { timeout: '1s' });
  let shared;
  void outcomeOf(other.execute(() => inner.execute(() => sleep(10)).then(() => shared)));
  void outcomeOf(outer.execute(() => (shared = inner.execute(never))));
  await tick(100);
  expect(totalsOf(other)).toMatchObject({ ignored: 1, failures: 0 });
});
