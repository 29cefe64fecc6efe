import { AsyncLocalStorage } from 'node:async_hooks';
import { CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import { EMPTY, firstValueFrom, NEVER, Observable, of, Subject } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import { boom, circuitWith, deferred, outcomeOf, sleep } from '../support/calls.js';
import { drain, serviceOf, totalsOf } from '../support/services.js';

const DONE = { done: true, value: undefined };

/** A source with no `return`, which gives what the test tells it to. */
function manual(extra = {}) {
  const requests: any[] = [];
  const next = () => requests[requests.push(deferred()) - 1].promise;
  const give = (value) => (requests.at(-1).resolve({ done: false, value }), tick());
  return { requests, give, work: () => ({ [Symbol.asyncIterator]: () => ({ next }), ...extra }) };
}

async function atFirstItem(circuit, source, options?) {
  const stream = circuit.stream(source.work, options);
  const first = stream.next();
  await tick();
  await source.give('a');
  await first;
  return stream;
}

describe('a stream', () => {
  test('has a signal of its own, which its reader aborts by leaving', async () => {
    const { circuit } = await circuitWith();
    const stream = circuit.stream(async function* () {
      yield currentSignal();
    });
    const { value: signal } = await stream.next();
    await stream.return!();
    expect(signal!.reason).toMatchObject({ message: 'Nobody is reading the answer any more' });
    expect(signal!.reason).not.toHaveProperty('cause');
  });

  test.each([
    ['no way to be closed', {}],
    ['only destroy', { destroy() {} }],
  ])('can be left though its source has %s', async (_, extra) => {
    const { circuit } = await circuitWith();
    const stream = await atFirstItem(circuit, manual(extra));
    expect(await stream.return()).toEqual(DONE);
  });

  test('is left at once while its source is at work, whose item is then dropped', async () => {
    const { circuit } = await circuitWith();
    const stream = circuit.stream(async function* () {
      yield 'a';
      yield await sleep(100, 'b');
    });
    await stream.next();
    const pending = stream.next();
    await stream.return!();
    await tick(100);
    expect([await pending, await stream.next(), vi.getTimerCount()]).toEqual([DONE, DONE, 0]);
  });

  test("keeps the caller's reason when its source then fails", async () => {
    const { circuit } = await circuitWith();
    const [source, caller] = [manual(), new AbortController()];
    const stream = await atFirstItem(circuit, source, { signal: caller.signal });
    const pending = outcomeOf(stream.next());
    caller.abort('gone');
    source.requests[1].reject(boom);
    await tick();
    expect([await pending, await stream.next()]).toEqual(['gone', DONE]);
  });

  test('says that the app has shut down', async () => {
    const { circuit, app } = await circuitWith();
    const stream = await atFirstItem(circuit, manual());
    await app.close();
    await expect(stream.next()).rejects.toThrow('The app has shut down');
  });

  test('does not put its end to classifyResult', async () => {
    const classifyResult = vi.fn();
    const { circuit } = await circuitWith({ classifyResult });
    await drain(circuit.stream(async function* () {}));
    circuit.execute$(() => EMPTY).subscribe();
    expect(classifyResult).not.toHaveBeenCalled();
  });

  test('is as slow as its first item, however long it runs', async () => {
    const { circuit } = await circuitWith({ slowCallDuration: 100, idleTimeout: '1h' });
    const source = new Subject();
    circuit.execute$(() => source).subscribe();
    source.next(1);
    await tick(500);
    source.complete();
    expect(circuit.snapshot().window).toMatchObject({ calls: 1, slow: 0 });
  });

  test('keeps the process alive for its idleTimeout, but not for a reader who stays away', async () => {
    const { circuit } = await circuitWith({ idleTimeout: 100 });
    const timers = vi.fn(setTimeout);
    vi.stubGlobal('setTimeout', timers);
    const stream = await atFirstItem(circuit, manual());
    void outcomeOf(stream.next());
    const held = timers.mock.results.map(({ value }) => value.hasRef());
    vi.unstubAllGlobals();
    expect(held).toEqual([false, true]);
  });

  test('on real timers, takes an item that was waiting as its idleTimeout fell due', async () => {
    const { registry } = await boot({ circuits: { dep: { idleTimeout: 1 } } });
    let now = 0;
    vi.spyOn(performance, 'now').mockImplementation(() => now);
    const stream = registry.get('dep').stream(async function* () {
      yield 'a';
      now++;
      yield await sleep(1, 'b');
      yield 'c';
    });
    const items = [await stream.next(), await stream.next(), await sleep(5), await stream.next()];
    expect(items).toMatchObject([{ value: 'a' }, { value: 'b' }, undefined, { value: 'c' }]);
  });
});

describe('an Observable', () => {
  test('has a signal of its own, which unsubscribing aborts', async () => {
    const { circuit } = await circuitWith();
    let signal;
    circuit
      .execute$(() => ((signal = currentSignal()), NEVER))
      .subscribe()
      .unsubscribe();
    expect(signal.aborted).toBe(true);
  });

  test('passes on nothing more from an attempt whose first value failed', async () => {
    const classifyResult = (value) => (value === 'bad' ? 'failure' : undefined);
    const { circuit } = await circuitWith({ classifyResult });
    const [first, second, heard] = [new Subject(), new Subject(), vi.fn()];
    const work = ({ attempt }) => (attempt === 1 ? first : second);
    circuit.execute$(work, { hedge: { delay: 10 } }).subscribe(heard);
    await tick(10);
    first.next('bad');
    first.next('worse');
    second.next('good');
    expect(heard.mock.calls).toEqual([['good']]);
  });

  test("gives later values in its source's context, without an idleTimeout", async () => {
    const { circuit } = await circuitWith();
    const [context, source, seen] = [new AsyncLocalStorage(), new Subject(), [] as unknown[]];
    context.run('caller', () =>
      circuit.execute$(() => source).subscribe(() => seen.push(context.getStore())),
    );
    context.run('source', () => [source.next(1), source.next(2)]);
    expect(seen).toEqual(['caller', 'source']);
  });
});

describe('a method that does not say what it returns', () => {
  async function untyped(work, options = {}) {
    class Service {
      @CircuitBreaker('dep', options)
      call() {
        return work();
      }
    }
    const { service, registry } = await serviceOf(Service);
    return { service, circuit: registry.get('dep') };
  }

  test('gives a plain promise for one, even if that can be iterated', async () => {
    const query = Object.assign(Promise.resolve('rows'), { async *[Symbol.asyncIterator]() {} });
    const answer = (await untyped(() => query)).service.call();
    expect([answer instanceof Promise, await answer]).toEqual([true, 'rows']);
  });

  test('gives a plain Observable for one', async () => {
    const answer = (await untyped(() => of(1))).service.call();
    expect([answer instanceof Observable, 'then' in answer]).toEqual([true, false]);
  });

  test('that was refused gives that to its first subscriber, and tries again for each other', async () => {
    const work = vi.fn(() => of('ok'));
    const { service, circuit } = await untyped(work);
    circuit.forceOpen();
    const answer = service.call();
    circuit.reset();
    const heard = () => outcomeOf(firstValueFrom(answer));
    expect([await heard(), await heard(), await heard()]).toMatchObject([
      { code: 'CIRCUIT_OPEN' },
      'ok',
      'ok',
    ]);
    expect(totalsOf(circuit)).toMatchObject({ refused: 1, successes: 2 });
  });
});

test.each([
  [
    'a stream',
    async (circuit, work) => {
      const stream = circuit.stream(async function* () {
        yield work();
      });
      await stream.next();
      await stream.return();
    },
  ],
  [
    'an Observable',
    (circuit, work) =>
      circuit
        .execute$(() => (work(), NEVER))
        .subscribe()
        .unsubscribe(),
  ],
])(
  '%s that is left inside a call aborts its own signal, and not that of the call',
  async (_, leave) => {
    const { circuit } = await circuitWith();
    let inner;
    const work = async ({ signal }) => (
      await leave(circuit, () => (inner = currentSignal())),
      signal
    );
    const outer = await circuit.execute(work, { timeout: 100 });
    expect([inner.aborted, outer.aborted]).toEqual([true, false]);
  },
);
