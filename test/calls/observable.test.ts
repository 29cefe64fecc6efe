import { currentSignal } from 'nestjs-circuit-breaker';
import {
  concat,
  defer,
  EMPTY,
  firstValueFrom,
  map,
  NEVER,
  Observable,
  of,
  range,
  Subject,
  take,
  tap,
  throwError,
  timer,
} from 'rxjs';
import { expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { boom, circuitWith } from '../support/calls.js';

const failing = throwError(() => boom);
const oneSlot = { bulkhead: { maxConcurrent: 1 } };

/** Subscribes, and returns the growing list of what the stream says. */
function hear(stream) {
  const heard: any[] = [];
  stream.subscribe({
    next: (value) => heard.push(value),
    error: (error) => heard.push({ error }),
    complete: () => heard.push('end'),
  });
  return heard;
}

test.each([
  ['values', of(1, 2), [1, 2, 'end'], { successes: 1 }],
  ['an empty completion', EMPTY, ['end'], { successes: 1 }],
  ['an error', failing, [{ error: boom }], { failures: 1 }],
  [
    'an error after a value',
    concat(of(1), failing),
    [1, { error: boom }],
    { successes: 1, failures: 0 },
  ],
])('a stream of %s passes through at once, and counts once', async (_, source, heard, totals) => {
  const { circuit } = await circuitWith({ ...oneSlot, timeout: 100 });
  expect(hear(circuit.execute$(() => source))).toEqual(heard);
  expect(circuit.snapshot()).toMatchObject({
    totals,
    bulkhead: { active: 0 },
    window: { calls: 1 },
  });
  expect(vi.getTimerCount()).toBe(0);
});

test('each subscription is a call, and none is no call', async () => {
  const { circuit } = await circuitWith();
  const work = vi.fn(() => of(1));
  const stream = circuit.execute$(work);
  expect(work).not.toHaveBeenCalled();
  hear(stream);
  hear(stream);
  circuit.forceOpen();
  expect(hear(stream)).toMatchObject([{ error: { code: 'CIRCUIT_OPEN' } }]);
  expect([work.mock.calls.length, circuit.snapshot().totals.successes]).toEqual([2, 2]);
});

test('work that throws, rather than returning a stream, is a failure', async () => {
  const { circuit } = await circuitWith();
  expect(
    hear(
      circuit.execute$(() => {
        throw boom;
      }),
    ),
  ).toEqual([{ error: boom }]);
  expect(circuit.snapshot().totals.failures).toBe(1);
});

test('firstValueFrom is a success, and does not abort the signal', async () => {
  const { circuit } = await circuitWith(oneSlot);
  const signal: any = await firstValueFrom(
    circuit.execute$(() => concat(of(currentSignal()), NEVER)),
  );
  expect(signal.aborted).toBe(false);
  expect(circuit.snapshot()).toMatchObject({ totals: { successes: 1 }, bulkhead: { active: 0 } });
});

test('unsubscribing reaches a source that is still emitting', async () => {
  const { circuit } = await circuitWith();
  const emitted = vi.fn();
  hear(circuit.execute$(() => range(0, 1000).pipe(tap(emitted))).pipe(take(2)));
  expect(emitted).toHaveBeenCalledTimes(2);
});

test('unsubscribing early tears the work down, aborts its signal and counts for nothing', async () => {
  const { circuit } = await circuitWith({ ...oneSlot, timeout: 100 });
  const teardown = vi.fn();
  let signal;
  circuit
    .execute$((context) => ((signal = context.signal), new Observable(() => teardown)))
    .subscribe()
    .unsubscribe();
  expect([teardown.mock.calls.length, signal.aborted, vi.getTimerCount()]).toEqual([1, true, 0]);
  expect(circuit.snapshot()).toMatchObject({ totals: { ignored: 1 }, bulkhead: { active: 0 } });
});

test('a timeout unsubscribes, even from a source whose teardown throws', async () => {
  const { circuit, logs } = await circuitWith({ ...oneSlot, timeout: 100 });
  const heard = hear(
    circuit.execute$(
      () =>
        new Observable(() => () => {
          throw boom;
        }),
    ),
  );
  await tick(100);
  expect(heard).toMatchObject([{ error: { code: 'TIMEOUT' } }]);
  expect(logs).toEqual([
    expect.stringContaining('had a call time out'),
    expect.stringContaining("an Observable's teardown threw"),
  ]);
  expect(circuit.snapshot().bulkhead?.active).toBe(0);
});

test.each(['next', 'error', 'complete'])(
  'a source that answers its abort with %s still times out',
  async (reaction) => {
    const { circuit } = await circuitWith({ timeout: 100 });
    const heard = hear(
      circuit.execute$(
        ({ signal }) =>
          new Observable((out) => signal.addEventListener('abort', () => out[reaction](1))),
      ),
    );
    await tick(100);
    expect(heard).toMatchObject([{ error: { code: 'TIMEOUT' } }]);
    expect(circuit.snapshot().window.calls).toBe(1);
  },
);

test('the timeout runs until the first value, and the slot is held until the end', async () => {
  const { circuit } = await circuitWith({ ...oneSlot, timeout: 100 });
  const heard = hear(circuit.execute$(() => timer(50, 500).pipe(take(2))));
  await tick(549);
  expect(circuit.snapshot().bulkhead?.active).toBe(1);
  await tick(1);
  expect([heard, circuit.snapshot().bulkhead?.active]).toEqual([[0, 1, 'end'], 0]);
});

test.each(['complete', 'error'])(
  'the slot is free by the time the subscriber hears of %s',
  async (end) => {
    const { circuit } = await circuitWith(oneSlot);
    let active;
    const look = () => (active = circuit.snapshot().bulkhead?.active);
    circuit
      .execute$(() => concat(of(1), end === 'error' ? failing : EMPTY))
      .subscribe({ [end]: look });
    expect(active).toBe(0);
  },
);

test('a stream is retried until it emits, and never after', async () => {
  const { circuit } = await circuitWith({ retry: { attempts: 5 } });
  const work = ({ attempt }) => (attempt < 3 ? failing : concat(of(attempt), failing));
  const heard = hear(circuit.execute$(work, { fallback: () => 'spare' }));
  await vi.runAllTimersAsync();
  expect(heard).toEqual([3, { error: boom }]);
});

test.each([
  ['retry', { retry: true }, ['good', 'more', 'end']],
  ['a fallback', { fallback: () => timer(1).pipe(map(() => 'spare')) }, ['spare', 'end']],
  ['neither', {}, ['bad', 'more', 'end']],
])('a first value that counts as a failure, with %s', async (_, options, expected) => {
  const classifyResult = (value) => (value === 'bad' ? 'failure' : undefined);
  const { circuit } = await circuitWith({ ...oneSlot, classifyResult });
  const heard = hear(
    circuit.execute$(({ attempt }) => of(attempt === 1 ? 'bad' : 'good', 'more'), options),
  );
  await vi.runAllTimersAsync();
  expect(heard).toEqual(expected);
});

test.each([
  ['a value', () => [1, 2], [[1, 2], 'end']],
  ['nothing', () => undefined, [undefined, 'end']],
  ['a promise', async () => 1, [1, 'end']],
  ['a stream', () => of(1, 2), [1, 2, 'end']],
  [
    'an error',
    () => {
      throw 'own';
    },
    [{ error: 'own' }],
  ],
])('a fallback may give %s', async (_, fallback: any, expected) => {
  const { circuit } = await circuitWith();
  const heard = hear(circuit.execute$(() => defer(() => failing), { fallback }));
  await tick();
  expect(heard).toEqual(expected);
});

test("a caller's signal ends a stream that has begun to emit, with no fallback", async () => {
  const { circuit } = await circuitWith();
  const [caller, source] = [new AbortController(), new Subject()];
  const heard = hear(
    circuit.execute$(() => source, { signal: caller.signal, fallback: () => 'spare' }),
  );
  source.next(1);
  caller.abort(new DOMException('', 'TimeoutError'));
  expect([heard, source.observed]).toEqual([[1, { error: caller.signal.reason }], false]);
});
