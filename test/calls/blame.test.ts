import { CallTimeoutError } from 'nestjs-circuit-breaker';
import { defer, firstValueFrom, NEVER } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import {
  begin,
  boom,
  circuitWith,
  deferred,
  fail,
  never,
  outcomeOf,
  sleep,
  succeed,
} from '../support/calls.js';
import { deadline, totalsOf } from '../support/services.js';

const recurse = (circuit, depth, last, around = (call) => call) =>
  circuit.execute(async () => {
    await Promise.resolve();
    return depth > 1 ? around(recurse(circuit, depth - 1, last, around)) : last();
  });

describe.each([false, '1h'] as const)('one error counts once, with timeout: %s', (timeout) => {
  const wrap = (call) => call.catch((cause) => Promise.reject(new Error('page', { cause })));

  test.each([
    ['thrown', () => Promise.reject(new Error('page 10')), undefined],
    ['wrapped at each level', () => Promise.reject(new Error('page 10')), wrap],
    ['returned', () => new Response('', { status: 503 }), undefined],
  ])('when it is %s', async (_, last, around) => {
    const { circuit } = await circuitWith({ timeout });
    await outcomeOf(recurse(circuit, 10, last, around));
    expect(circuit.snapshot()).toMatchObject({
      state: 'closed',
      totals: { failures: 1, ignored: 9 },
    });
  });

  test('when each level takes its time to clean up', async () => {
    const { circuit } = await circuitWith({ timeout });
    const cleanUp = (call) => call.finally(() => sleep(timeout ? 5000 : 1000));
    void outcomeOf(recurse(circuit, 10, () => Promise.reject(new Error()), cleanUp));
    await tick(50_000);
    expect(totalsOf(circuit)).toMatchObject({ failures: 1, ignored: 9 });
  });

  test('on each circuit and key that it passes, and still reaches a fallback', async () => {
    const { circuit } = await circuitWith({ timeout });
    const work = () =>
      circuit.forKey('a').execute(() => recurse(circuit, 1, () => Promise.reject(new Error())));
    expect(await circuit.execute(work, { fallback: () => 'spare' })).toBe('spare');
    expect(totalsOf(circuit)).toMatchObject({ failures: 2, ignored: 1 });
    expect(totalsOf(circuit.forKey('a')).failures).toBe(1);
  });

  test('but again for each call that meets it anew', async () => {
    const { circuit } = await circuitWith({ timeout });
    await fail(circuit, 2);
    for (const call of [begin(circuit), begin(circuit)].reverse()) await call.fail(boom);
    await fail(circuit, 2, 'text');
    expect(totalsOf(circuit)).toMatchObject({ failures: 6, ignored: 0 });
  });
});

test('calls that made no other count an error that they share, in any order', async () => {
  const { circuit } = await circuitWith({ timeout: '1h' });
  const error = new Error('connection lost');
  for (const call of [begin(circuit), begin(circuit)].reverse()) await call.fail(error);
  expect(totalsOf(circuit).failures).toBe(2);
});

describe('a timeout', () => {
  test('over 5,000 nested calls cancels them all, and counts once', async () => {
    const { circuit } = await circuitWith();
    const call = outcomeOf(circuit.execute(() => recurse(circuit, 5000, never), { timeout: 100 }));
    await tick(100);
    expect(await call).toBeInstanceOf(CallTimeoutError);
    expect(totalsOf(circuit)).toMatchObject({ failures: 1, ignored: 5000 });
  });

  test('further out counts for each call that hung, through Observables too', async () => {
    const { circuit, registry } = await circuitWith({ timeout: 100 });
    const [many, middle, last] = ['many', 'middle', 'last'].map((name) =>
      registry.getOrCreate(name),
    );
    const work = () => {
      for (let i = 0; i < 20; i++) begin(many);
      return middle.execute$(() => defer(() => last.execute$(() => NEVER)));
    };
    void outcomeOf(firstValueFrom(circuit.execute$(work)));
    await tick(100);
    expect([circuit, many, middle, last].map((each) => totalsOf(each).failures)).toEqual([
      1, 20, 1, 1,
    ]);
  });

  test.each([false, '1h'] as const)(
    'further in is a failure of the call around it (timeout: %s)',
    async (timeout) => {
      const { circuit, registry } = await circuitWith({ timeout });
      const inner = registry.getOrCreate('inner');
      for (const options of [{ timeout: 10 }, { signal: deadline(10) }]) {
        void outcomeOf(circuit.execute(() => inner.execute(never, options)));
        void outcomeOf(inner.execute(() => inner.execute(never, { timeout: 10 })));
      }
      await tick(10);
      expect([totalsOf(circuit).failures, totalsOf(inner).failures]).toEqual([2, 4]);
    },
  );

  test('that the classifier ignores has no fallback', async () => {
    const { circuit } = await circuitWith({ timeout: 10, classifyError: () => 'ignored' });
    const call = begin(circuit, { fallback: () => 'spare' });
    await tick(10);
    expect([(await call.outcome).code, totalsOf(circuit).ignored]).toEqual(['TIMEOUT', 1]);
  });
});

describe("a caller's deadline", () => {
  test('blames nobody for time in our own queue', async () => {
    const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 10, maxQueue: 1000 } });
    for (let i = 0; i < 900; i++) {
      void outcomeOf(circuit.execute(() => sleep(50), { signal: deadline(500) }));
      if (i % 3 === 2) await tick(10);
    }
    await tick(1000);
    const { failures, successes, ignored, refused } = totalsOf(circuit);
    expect([failures, successes + ignored + refused]).toEqual([0, 900]);
    expect(Math.min(ignored, refused)).toBeGreaterThan(0);
  });

  test.each([
    [50, { failures: 1, ignored: 0 }],
    [51, { failures: 0, ignored: 1 }],
  ])('of 100 ms blames a call begun at %d ms for half or more', async (at, totals) => {
    const { circuit } = await circuitWith();
    await tick(1000);
    const signal = deadline(100);
    await circuit.execute(() => 'ok', { signal });
    await tick(at);
    const call = begin(circuit, { signal, fallback: () => 'spare' });
    await tick(50);
    expect(await call.outcome).toBe('spare');
    expect(totalsOf(circuit)).toMatchObject(totals);
  });

  test('is put to classifyError', async () => {
    const classifyError = vi.fn(() => 'ignored');
    const { circuit } = await circuitWith({ classifyError });
    const call = begin(circuit, { signal: deadline(5) });
    await tick(5);
    expect(classifyError.mock.calls).toEqual([[await call.outcome]]);
    expect(totalsOf(circuit)).toMatchObject({ ignored: 1, failures: 0 });
  });
});

describe('a listener that calls an open circuit', () => {
  const warning = expect.stringMatching(/^warn: A listener makes protected calls/);

  test.each([
    ['at once', (call) => call(), 12],
    ['after an await', (call) => Promise.resolve().then(call), 12],
    ['twice', (call) => (call(), call()), 126],
    ['ten times', (call) => Array.from({ length: 10 }, call), 202],
  ])('%s does not loop, and gets one warning', async (_, when, heard) => {
    const { circuit, registry, logs, events } = await circuitWith();
    circuit.forceOpen();
    logs.length = events.length = 0;
    registry.events$.subscribe(() => when(() => succeed(circuit)));
    await succeed(circuit, 2);
    await tick();
    expect([events.length, logs]).toEqual([heard, [warning]]);
    expect(totalsOf(circuit).refused).toBeGreaterThan(heard);
  });

  test('through a queue of its own lets the event loop turn again', async () => {
    const { registry, logs } = await boot({ circuits: { dep: {} } });
    registry.get('dep').forceOpen();
    let news = deferred();
    registry.on('refused', () => news.resolve());
    void (async () => {
      for (;;) {
        await news.promise;
        news = deferred();
        await succeed(registry.get('dep'));
      }
    })();
    news.resolve();
    await sleep(1);
    expect(logs).toContainEqual(warning);
  });

  test('has lost its mark on a context after a minute', async () => {
    const { circuit, registry, events } = await circuitWith();
    const { AsyncResource } = await import('node:async_hooks');
    let socket;
    registry.on('refused', () => (socket ??= new AsyncResource('socket')));
    circuit.forceOpen();
    await succeed(circuit);
    await tick(60_000);
    events.length = 0;
    await socket.runInAsyncScope(() => succeed(circuit, 20));
    expect(events).toHaveLength(20);
  });
});

describe('on real timers, a stall of the event loop', () => {
  const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  const circuitOf = async (dep) => (await boot({ circuits: { dep } })).registry.get('dep');

  test.each([
    ['our timeout', { timeout: 100 }, (circuit) => circuit.execute(never)],
    [
      "a caller's deadline",
      {},
      (circuit) => circuit.execute(never, { signal: AbortSignal.timeout(100) }),
    ],
    [
      "a client's own timeout",
      { timeout: '1h' },
      (circuit) =>
        circuit.execute(() =>
          sleep(100).then(() => Promise.reject(new DOMException('', 'TimeoutError'))),
        ),
    ],
    [
      "a client's own timeout, in a call that is not timed",
      {},
      (circuit) =>
        circuit.execute(() =>
          sleep(100).then(() =>
            Promise.reject({ name: 'AxiosTimeoutError', code: 'ECONNABORTED' }),
          ),
        ),
    ],
  ])('is not blamed on the dependency through %s', async (_, options, call) => {
    const circuit = await circuitOf(options);
    const outcome = outcomeOf(call(circuit));
    block(500);
    expect((await outcome).name).toMatch(/TimeoutError/);
    expect(totalsOf(circuit)).toMatchObject({ ignored: 1, failures: 0 });
  });

  test('excuses neither another error nor a hang that it was a small part of', async () => {
    const circuit = await circuitOf({ timeout: 1000 });
    const calls = [begin(circuit), begin(circuit)];
    block(200);
    await calls[0].fail();
    await calls[1].outcome;
    expect(totalsOf(circuit).failures).toBe(2);
  });

  test.each([false, '1h'] as const)('does not make a call slow (timeout: %s)', async (timeout) => {
    const circuit = await circuitOf({ slowCallDuration: 300, timeout });
    const [during, after] = [begin(circuit), begin(circuit)];
    block(400);
    await during.succeed();
    await sleep(5);
    await after.succeed();
    expect(circuit.snapshot().window).toMatchObject({ calls: 2, slow: 0 });
  });
});

test('a thrown text counts once where the calls have a context', async () => {
  const { circuit } = await circuitWith({ timeout: '1h' });
  for (let i = 0; i < 2; i++)
    await outcomeOf(recurse(circuit, 10, () => Promise.reject('page 10')));
  expect(totalsOf(circuit)).toMatchObject({ failures: 2, ignored: 18 });
});
