import { Readable } from 'node:stream';
import { CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import { concat, fromEvent, NEVER, of, Subject, take, takeUntil, throwError } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import { begin, boom, circuitWith, never, outcomeOf, sleep, succeed } from '../support/calls.js';
import { collectGarbage, deadline, drain, serviceOf, totalsOf } from '../support/services.js';

const withSlot = (options = {}) => circuitWith({ bulkhead: { maxConcurrent: 1 }, ...options });
const active = (circuit) => circuit.snapshot().bulkhead.active;
const DONE = { done: true, value: undefined };

/** Work that plays its steps: a number waits that long, an error is thrown, the rest are items. */
function script(...steps) {
  const seen: any = { made: 0, closed: 0 };
  async function* work({ signal }) {
    seen.signal = signal;
    try {
      for (const step of steps) {
        if (step instanceof Error) throw step;
        if (typeof step === 'number') await sleep(step);
        else yield (seen.made++, step);
      }
    } finally {
      seen.closed++;
    }
  }
  return Object.assign(work, { seen });
}

describe('a stream', () => {
  test.each([
    ['that ends', ['a', 'b'], ['a', 'b'], { successes: 1 }],
    ['that is empty', [], [], { successes: 1 }],
    ['that fails at once', [boom], [{ error: boom }], { failures: 1 }],
    ['that fails part-way', ['a', boom], ['a', { error: boom }], { failures: 1 }],
  ])('%s counts once, and leaves nothing', async (_, steps, heard, totals) => {
    const { circuit } = await withSlot({ timeout: 100, idleTimeout: 100 });
    const work = script(...steps);
    const stream = circuit.stream(work);
    expect([await drain(stream), await stream.next()]).toEqual([heard, DONE]);
    expect(circuit.snapshot()).toMatchObject({ totals, window: { calls: 1 } });
    expect([active(circuit), vi.getTimerCount(), work.seen.signal.aborted]).toEqual([0, 0, false]);
  });

  test('starts at the first next(), reads nothing ahead, and holds its slot to the end', async () => {
    const { circuit } = await withSlot();
    const work = script('a', 'b');
    const stream = circuit.stream(work);
    await tick(10);
    expect([work.seen.made, active(circuit)]).toEqual([0, 0]);
    await stream.next();
    await tick(10);
    expect([work.seen.made, active(circuit), totalsOf(circuit).successes]).toEqual([1, 1, 0]);
  });

  test('answers requests that overlap in their order, and passes on its return value', async () => {
    const { circuit } = await circuitWith();
    const stream = circuit.stream(async function* () {
      yield* ['a', 'b'];
      return 'total';
    });
    const steps = await Promise.all([1, 2, 3, 4].map(() => stream.next()));
    expect(steps.map(({ value }) => value)).toEqual(['a', 'b', 'total', undefined]);
  });

  test('that is refused or never read does not run', async () => {
    const { circuit } = await circuitWith();
    const work = vi.fn(script('a'));
    const unread = circuit.stream(work);
    expect([await unread.return!(7), await unread.next()]).toEqual([
      { done: true, value: 7 },
      DONE,
    ]);
    circuit.forceOpen();
    expect(await drain(circuit.stream(work))).toMatchObject([{ error: { code: 'CIRCUIT_OPEN' } }]);
    expect(work).not.toHaveBeenCalled();
  });

  test.each([
    ['break', (stream) => stream.return()],
    ['throw', (stream) => expect(stream.throw(boom)).rejects.toBe(boom)],
    ['await using', (stream) => stream[Symbol.asyncDispose]()],
  ])('that is left by %s after an item is a success, and is closed by then', async (_, leave) => {
    const { circuit } = await withSlot();
    const work = script('a', 'b');
    const stream = circuit.stream(work);
    await stream.next();
    await leave(stream);
    expect([work.seen.closed, work.seen.signal.aborted, active(circuit)]).toEqual([1, true, 0]);
    expect([totalsOf(circuit).successes, await stream.next(), vi.getTimerCount()]).toEqual([
      1,
      DONE,
      0,
    ]);
  });

  test('that is left before an item counts for nothing, and does not wait for its source', async () => {
    const { circuit } = await withSlot();
    const work = script(100, 'a');
    const stream = circuit.stream(work);
    const first = stream.next();
    await tick(10);
    await stream.return!();
    expect([await first, totalsOf(circuit).ignored, active(circuit)]).toEqual([DONE, 1, 1]);
    await tick(90);
    expect([work.seen.closed, active(circuit)]).toEqual([1, 0]);
  });

  test.each([0, 50])(
    'can clean up through its own circuit, when left %d ms from an item',
    async (wait) => {
      const { circuit } = await withSlot();
      let cleanUp;
      const stream = circuit.stream(async function* () {
        try {
          yield 'a';
          yield await sleep(wait);
        } finally {
          cleanUp = await succeed(circuit);
        }
      });
      await stream.next();
      if (wait) void stream.next();
      await Promise.all([stream.return!(), tick(wait)]);
      expect([cleanUp, active(circuit)]).toEqual(['ok', 0]);
    },
  );

  test('that is left is a success for the stream that it reads from, too', async () => {
    const { circuit } = await circuitWith();
    const work = script('a', 'b');
    const stream = circuit.stream(async function* () {
      yield* circuit.stream(work);
    });
    await stream.next();
    await stream.return!();
    expect([totalsOf(circuit).successes, work.seen.closed]).toEqual([2, 1]);
  });

  test('has its signal at every item, and its reader has none', async () => {
    const { circuit } = await circuitWith();
    const stream = circuit.stream(async function* ({ signal }) {
      for (let i = 0; i < 2; i++) yield currentSignal() === signal;
    });
    for await (const same of stream) expect([same, currentSignal()]).toEqual([true, undefined]);
  });

  test.each(['an abort', 'shutdown'])('ends at %s, and its reader hears that once', async (how) => {
    const { circuit, app } = await withSlot();
    const [caller, work] = [new AbortController(), script('a', 'b')];
    const stream = circuit.stream(work, { signal: caller.signal, fallback: () => 'spare' });
    await stream.next();
    if (how === 'shutdown') await app.close();
    else caller.abort();
    await tick();
    expect([work.seen.closed, active(circuit), totalsOf(circuit).ignored]).toEqual([1, 0, 1]);
    expect([(await outcomeOf(stream.next())).name, await stream.next()]).toEqual([
      'AbortError',
      DONE,
    ]);
  });

  test.each([
    ['its source', true, { failures: 1 }],
    ['its reader', false, { ignored: 1 }],
  ])(
    "is blamed for its caller's deadline only if it was waiting, not for %s",
    async (_, asks, totals) => {
      const { circuit } = await circuitWith();
      const stream = circuit.stream(script('a', 500), { signal: deadline(100) });
      await stream.next();
      if (asks) void outcomeOf(stream.next());
      await tick(100);
      expect(totalsOf(circuit)).toMatchObject(totals);
    },
  );

  test('as a probe is judged at its first item', async () => {
    const { circuit } = await circuitWith({ openDuration: 10, successThreshold: 1 });
    circuit.trip();
    await tick(10);
    await circuit.stream(script('a', 'b')).next();
    expect(circuit.state).toBe('closed');
  });

  test('is slow by its first item', async () => {
    const { circuit } = await circuitWith({ slowCallDuration: 50 });
    const streams = [script(60, 'a'), script('a', 60, 'b')].map((work) =>
      drain(circuit.stream(work)),
    );
    await Promise.all([...streams, tick(60)]);
    expect(circuit.snapshot().window).toMatchObject({ calls: 2, slow: 1 });
  });

  test.each([() => 'text', async () => [1]])(
    'whose work gives something else says so, uncounted',
    async (work: any) => {
      const { circuit } = await withSlot({ retry: true });
      const [{ error }] = await drain(circuit.stream(work));
      await tick();
      expect(error.message).toBe(`Circuit "dep": a stream's work must give an async iterable.`);
      expect([totalsOf(circuit).failures, active(circuit)]).toEqual([0, 0]);
    },
  );

  test('may come from an iterator written by hand', async () => {
    const { circuit } = await circuitWith();
    const steps = [
      () => ({ value: 'a' }),
      () => {
        throw boom;
      },
    ];
    const source: any = { [Symbol.asyncIterator]: () => ({ next: () => steps.shift()!() }) };
    expect(await drain(circuit.stream(() => source))).toEqual(['a', { error: boom }]);
  });
});

describe('the time limits of a stream', () => {
  test.each([
    [
      'timeout runs to the first item',
      [101, 'a'],
      [{ error: { code: 'TIMEOUT', timeoutMs: 100 } }],
    ],
    ['and no further', [99, 'a', 199, 'b', 199, 'c'], ['a', 'b', 'c']],
    [
      'idleTimeout is for each later one',
      ['a', 150, 'b', 201, 'c'],
      ['a', 'b', { error: { timeoutMs: 200 } }],
    ],
  ])('%s', async (_, steps, heard) => {
    const { circuit } = await withSlot({ timeout: 100, idleTimeout: 200 });
    const work = script(...steps);
    const reading = drain(circuit.stream(work));
    await tick(1000);
    expect(await reading).toMatchObject(heard);
    const failures = Number(heard.at(-1) !== 'c');
    expect(totalsOf(circuit)).toMatchObject({ failures, timeouts: failures });
    expect([work.seen.closed, work.seen.signal.aborted, active(circuit)]).toEqual([
      1,
      !!failures,
      0,
    ]);
  });

  test('do not count the time in which the reader has not asked', async () => {
    const { circuit } = await circuitWith();
    const stream = circuit.stream(script('a', 90, 'b', 101), { idleTimeout: 100 });
    await stream.next();
    await tick(5000);
    const rest = drain(stream);
    await tick(190);
    expect(await rest).toMatchObject(['b', { error: { code: 'TIMEOUT' } }]);
  });

  test('take the slot from a reader who stays away for a minute, and let it read on', async () => {
    const { circuit } = await withSlot();
    const stream = circuit.stream(script('a', 'b', 'c'));
    await stream.next();
    await tick(30_000);
    await stream.next();
    await tick(59_999);
    expect(active(circuit)).toBe(1);
    await tick(1);
    expect([active(circuit), totalsOf(circuit).successes, await drain(stream)]).toEqual([
      0,
      1,
      ['c'],
    ]);
    expect(totalsOf(circuit).successes).toBe(1);
  });

  test('leave alone a source that is slow, where there is no idleTimeout', async () => {
    const { circuit } = await withSlot();
    const reading = drain(circuit.stream(script('a', 200_000, 'b')));
    await tick(199_999);
    expect(active(circuit)).toBe(1);
    await tick(1);
    expect(await reading).toEqual(['a', 'b']);
  });

  test('close a source that arrives after its timeout, unread', async () => {
    const { circuit } = await withSlot({ timeout: 10 });
    const read = vi.fn();
    const source = new Readable({ read });
    void drain(circuit.stream(() => sleep(20, source) as any));
    await tick(20);
    expect([source.destroyed, read.mock.calls.length, active(circuit)]).toEqual([true, 0, 0]);
  });

  test.each(['Node', 'the web'])('close a stream of %s in the middle of a read', async (kind) => {
    const { circuit } = await withSlot({ idleTimeout: 10 });
    const closed = vi.fn((_, done) => done?.());
    const source =
      kind === 'Node'
        ? Object.assign(new Readable({ objectMode: true, read() {}, destroy: closed }))
        : new ReadableStream({ start: (out) => out.enqueue('a'), cancel: closed as any });
    source.push?.('a');
    const reading = drain(circuit.stream(() => source));
    await tick(20);
    expect(await reading).toMatchObject(['a', { error: { code: 'TIMEOUT' } }]);
    expect([closed.mock.calls.length, active(circuit)]).toEqual([1, 0]);
  });
});

test('a stream that is dropped half-read is closed when it is collected', async () => {
  const { registry } = await boot({ circuits: { dep: {} } });
  const work = script('a', 'b');
  await registry.get('dep').stream(work).next();
  await expect.poll(() => collectGarbage().then(() => work.seen.closed), { timeout: 4000 }).toBe(1);
});

describe('before its first item, a stream', () => {
  test('is retried, and never after', async () => {
    const { circuit } = await circuitWith({ retry: { attempts: 5, delay: 0 } });
    const work = (context) => (context.attempt < 3 ? script(boom) : script('a', boom))(context);
    const reading = drain(circuit.stream(work, { fallback: () => 'spare' }));
    await tick(10);
    expect([await reading, totalsOf(circuit).retries]).toEqual([['a', { error: boom }], 2]);
  });

  test.each([
    [{ retry: { delay: 0 } }, ['good', 'more']],
    [{}, ['bad', 'more']],
  ])('can fail by that item, with %j', async (options, heard) => {
    const { circuit } = await withSlot({
      classifyResult: (item) => (item === 'bad' ? 'failure' : undefined),
    });
    const reading = drain(
      circuit.stream(
        (context) => script(context.attempt === 1 ? 'bad' : 'good', 'more')(context),
        options,
      ),
    );
    await tick(10);
    expect([await reading, totalsOf(circuit).failures, active(circuit)]).toEqual([heard, 1, 0]);
  });

  test.each([
    ['a stream', () => script('x', 'y')({} as any), ['x', 'y']],
    ['one that fails', () => script('x', boom)({} as any), ['x', { error: boom }]],
    ['a promise of a list', async () => ['x', 'y'], ['x', 'y']],
    ['a text', () => 'sorry', ['sorry']],
    ['bytes', () => Buffer.from('xy'), [Buffer.from('xy')]],
    ['an object', () => ({ text: 'x' }), [{ text: 'x' }]],
    ['nothing', () => {}, []],
    ['an error', () => Promise.reject('own'), [{ error: 'own' }]],
  ])('has a fallback that may give %s', async (_, fallback: any, heard) => {
    const { circuit } = await circuitWith();
    expect(await drain(circuit.stream(script(boom), { fallback }))).toEqual(heard);
  });

  test("closes its fallback's stream when the reader leaves", async () => {
    const { circuit } = await circuitWith();
    const spare = script('x', 'y');
    const stream = circuit.stream(script(boom), { fallback: () => spare({} as any) });
    await stream.next();
    await stream.return!();
    expect(spare.seen.closed).toBe(1);
  });
});

describe('a decorated method', () => {
  const chats = () => {
    class Service {
      @CircuitBreaker('dep', { fallback: 'viaOther' })
      async *chat(prompt: string): AsyncGenerator<string> {
        if (prompt === 'fail') throw new Error('HTTP 500');
        yield prompt;
      }
      async *viaOther(_error: unknown, prompt: string) {
        yield `other ${prompt}`;
      }
      @CircuitBreaker('dep', { fallback: () => ['spare'] })
      untold(): AsyncIterable<string> {
        return this.viaOther(undefined, 'untold');
      }
      @CircuitBreaker('dep', { returns: 'iterable' })
      told(): AsyncIterable<string> {
        return Readable.from(['told']);
      }
      @CircuitBreaker('dep')
      download() {
        return Readable.from(['file']);
      }
    }
    return serviceOf(Service);
  };

  test('that is an async generator opens its circuit, and fails over', async () => {
    const { service, registry } = await chats();
    expect(await drain(service.chat('hi'))).toEqual(['hi']);
    for (let i = 0; i < 10; i++) await drain(service.chat('fail'));
    expect([registry.get('dep').state, await drain(service.chat('hi'))]).toEqual([
      'open',
      ['other hi'],
    ]);
  });

  test('shows its kind by its first result, or by returns', async () => {
    const { service, registry } = await chats();
    const heard = [
      await drain(service.untold()),
      await drain(service.untold()),
      await drain(service.told()),
    ];
    expect(heard.flat()).toEqual(['other untold', 'other untold', 'told']);
    expect(totalsOf(registry.get('dep'))).toMatchObject({ successes: 3, ignored: 0 });
    expect(await service.download()).toBeInstanceOf(Readable);
  });

  test('that is refused before it has shown its kind can be iterated', async () => {
    const { service, registry } = await chats();
    registry.get('dep').forceOpen();
    expect(await drain(service.untold())).toEqual(['spare']);
  });
});

describe('an Observable with idleTimeout', () => {
  function hear(stream) {
    const heard: any[] = [];
    stream.subscribe({
      next: (value) => heard.push(value),
      error: (error) => heard.push({ error }),
    });
    return heard;
  }

  test.each([
    ['its end', of(1, 2), 9, { successes: 1 }],
    [
      'an error part-way',
      concat(
        of(1),
        throwError(() => boom),
      ),
      9,
      { failures: 1 },
    ],
    ['its reader leaving', concat(of(1), NEVER), 1, { successes: 1 }],
  ])('is judged at %s', async (_, source, count, totals) => {
    const { circuit } = await withSlot({ idleTimeout: 100 });
    hear(circuit.execute$(() => source).pipe(take(count)));
    expect(circuit.snapshot()).toMatchObject({ totals, window: { calls: 1 } });
    expect([active(circuit), vi.getTimerCount()]).toEqual([0, 0]);
  });

  test('times out between values, and is unsubscribed', async () => {
    const { circuit } = await withSlot();
    const source = new Subject();
    let signal;
    const heard = hear(
      circuit.execute$((context) => ((signal = context.signal), source), { idleTimeout: 100 }),
    );
    await tick(500);
    for (const value of [1, 2]) await (source.next(value), tick(99));
    expect(heard).toEqual([1, 2]);
    await tick(1);
    expect([heard[2].error.code, source.observed, signal.aborted]).toEqual([
      'TIMEOUT',
      false,
      true,
    ]);
    expect([totalsOf(circuit).failures, active(circuit)]).toEqual([1, 0]);
  });

  test('times out though its source answers the abort by completing', async () => {
    const { circuit } = await circuitWith({ idleTimeout: 100 });
    const heard = hear(
      circuit.execute$(({ signal }) =>
        concat(of(1), NEVER).pipe(takeUntil(fromEvent(signal, 'abort'))),
      ),
    );
    await tick(100);
    expect(heard).toMatchObject([1, { error: { code: 'TIMEOUT' } }]);
  });

  test('hands its values over outside its attempt', async () => {
    const { circuit } = await circuitWith({ idleTimeout: 100 });
    const signals: any[] = [];
    circuit.execute$(() => of(1, 2)).subscribe(() => signals.push(currentSignal()));
    expect(signals).toEqual([undefined, undefined]);
  });

  test('ends at shutdown, unlike one without', async () => {
    const { circuit, app } = await circuitWith();
    const [ended, going] = [100, false].map((idleTimeout: any) =>
      hear(circuit.execute$(() => NEVER, { idleTimeout })),
    );
    await app.close();
    expect([ended, going]).toMatchObject([[{ error: { message: 'The app has shut down' } }], []]);
    expect(begin(circuit, { fallback: never }).started).toBe(true);
  });
});

test.each([
  ['the abort that comes with it', (signal) => signal.reason, DONE],
  ['anything else', () => boom, boom],
])('leaving a stream whose clean-up fails for %s', async (_, errorOf, outcome) => {
  const { circuit } = await circuitWith();
  const stream = circuit.stream(async function* ({ signal }) {
    try {
      yield 'a';
    } finally {
      await Promise.reject(errorOf(signal));
    }
  });
  await stream.next();
  expect(await outcomeOf(stream.return!())).toEqual(outcome);
});

test('a generator that times out before its first item can clean up', async () => {
  const { circuit } = await circuitWith();
  let cleanUp;
  const work = async function* () {
    try {
      yield await sleep(100);
    } finally {
      cleanUp = await succeed(circuit);
    }
  };
  await Promise.all([drain(circuit.stream(work, { timeout: 10 })), tick(100)]);
  expect(cleanUp).toBe('ok');
});

test('a Node stream that arrives after its timeout has its error heard', async () => {
  const { circuit } = await circuitWith({ timeout: 10 });
  const source = new Readable({ read() {} });
  void drain(circuit.stream(() => sleep(20, source) as any));
  await tick(20);
  expect(() => source.emit('error', boom)).not.toThrow();
});

test('what a reader sends reaches the generator', async () => {
  const { circuit } = await circuitWith();
  const stream = circuit.stream(async function* (): any {
    yield yield 'ready';
  });
  await stream.next();
  expect((await stream.next('sent')).value).toBe('sent');
});

test('a method that returns a cursor still gives that cursor', async () => {
  const cursor = { toArray() {}, next() {}, async *[Symbol.asyncIterator]() {} };
  class Service {
    @CircuitBreaker('dep')
    find() {
      return cursor;
    }
  }
  const { service } = await serviceOf(Service);
  expect(await service.find()).toBe(cursor);
});
