import { Controller, Get } from '@nestjs/common';
import { CallTimeoutError, CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import { defer, ignoreElements, interval, lastValueFrom } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { serve, tick } from '../support/app.js';
import {
  begin,
  boom,
  circuitWith,
  never,
  outcomeOf,
  sleep,
  succeed,
  timed,
} from '../support/calls.js';
import { deadline, drain, serviceOf, totalsOf } from '../support/services.js';

const SHAPES = {
  promise: (circuit, work, options) => circuit.execute(work, options),
  Observable: (circuit, work, options) =>
    lastValueFrom(circuit.execute$((context) => defer(() => work(context)), options)),
  async stream(circuit, work, options) {
    async function* items(context) {
      yield await work(context);
    }
    for await (const item of circuit.stream(items, options)) return item;
  },
};

const failsAfter = (ms) => () => sleep(ms).then(() => Promise.reject(boom));
const leavesAfter = (ms) => {
  const caller = new AbortController();
  setTimeout(() => caller.abort('gone'), ms);
  return caller.signal;
};

describe.each(Object.keys(SHAPES))('a cooperative %s', (shape) => {
  const call = SHAPES[shape];

  test('is aborted and counted at its timeout, and gives its late result without a retry', async () => {
    const { circuit } = await circuitWith({ timeout: 100, cooperative: true, retry: true });
    const seen: unknown[] = [];
    const work = async ({ signal }) => {
      await sleep(101);
      seen.push(signal.reason.code, totalsOf(circuit));
      return sleep(199, 'done');
    };
    expect(await timed(call(circuit, work, { fallback: () => 'spare' }))).toEqual(['done', 300]);
    const counted = { timeouts: 1, failures: 1, successes: 0, retries: 0 };
    expect([...seen, totalsOf(circuit)]).toMatchObject(['TIMEOUT', counted, counted]);
  });

  test('gives a timeout whose cause is the late error', async () => {
    const { circuit } = await circuitWith({ timeout: 100 });
    const [error, ms] = await timed(call(circuit, failsAfter(300), { cooperative: 'true' }));
    expect(error).toBeInstanceOf(CallTimeoutError);
    expect([error.cause, error.timeoutMs, ms, totalsOf(circuit).failures]).toEqual([
      boom,
      100,
      300,
      1,
    ]);
  });

  test('starts its retry and its fallback only after the end', async () => {
    const { circuit } = await circuitWith({ timeout: 100, cooperative: true });
    const options = { retry: { attempts: 2, delay: 10, jitter: false }, fallback: () => 'spare' };
    expect(await timed(call(circuit, failsAfter(300), options))).toEqual(['spare', 610]);
  });

  test.each([
    ['leaves', leavesAfter, () => sleep(300, 'done'), 'done'],
    ['leaves', leavesAfter, failsAfter(300), 'gone'],
    ['has a deadline', deadline, () => sleep(300, 'done'), 'done'],
    ['has a deadline', deadline, failsAfter(300), 'spare'],
  ])('makes a caller who %s wait for the end (%#)', async (_, signalAfter, work, outcome) => {
    for (const timeout of [false, 20, 100]) {
      const { circuit } = await circuitWith({ timeout, cooperative: true, retry: true });
      const options = { signal: signalAfter(50), fallback: () => 'spare' };
      expect(await timed(call(circuit, work, options))).toEqual([outcome, 300]);
      expect([totalsOf(circuit).retries, vi.getTimerCount()]).toEqual([0, 0]);
    }
  });

  test("waits for its end after an enclosing call's timeout", async () => {
    const { circuit, registry } = await circuitWith({ cooperative: true });
    const inner: any[] = [];
    const page = registry.getOrCreate('page', { timeout: 100 }).execute(async () => {
      const works = [() => sleep(300, 'done'), failsAfter(300)];
      inner.push(...(await Promise.all(works.map((work) => outcomeOf(call(circuit, work))))));
    });
    expect(await timed(page)).toMatchObject([{ code: 'TIMEOUT' }, 100]);
    expect(inner).toMatchObject(['done', { code: 'TIMEOUT', circuit: 'page', cause: boom }]);
  });

  test('is cancelled at once while it has no work under way', async () => {
    const { circuit } = await circuitWith({
      cooperative: true,
      bulkhead: { maxConcurrent: 1, maxQueue: 1 },
    });
    const retry = { delay: 1000, jitter: false };
    const delayed = call(circuit, failsAfter(1), { retry, signal: leavesAfter(50) });
    expect(await timed(delayed)).toEqual(['gone', 50]);
    begin(circuit);
    expect(await timed(call(circuit, never, { signal: leavesAfter(50) }))).toEqual(['gone', 50]);
  });
});

describe('a call that is nested in a cooperative one', () => {
  test.each([
    [{}, ['done', 300]],
    [{ cooperative: false }, [{ code: 'TIMEOUT' }, 100]],
    [{ hedge: { delay: 50 } }, [{ code: 'TIMEOUT' }, 150]],
    [{ detached: true }, [{ code: 'TIMEOUT' }, 100]],
  ])('with %j ends as %j', async (options: any, expected) => {
    const { circuit, registry } = await circuitWith({ timeout: 100 });
    const [outer, middle] = ['outer', 'middle'].map((name) => registry.getOrCreate(name));
    const inner = () => circuit.execute(() => sleep(300, 'done'), options);
    const call = outer.execute(() => middle.execute(inner), { cooperative: true });
    expect(await timed(call)).toMatchObject(expected);
  });

  test('is cooperative however long after the timeout it starts', async () => {
    const { circuit } = await circuitWith({ timeout: 100 });
    const work = async ({ signal }) => {
      await sleep(100_000);
      return [signal.aborted, await circuit.execute(() => sleep(300, 'committed'))];
    };
    const [outcome] = await timed(circuit.execute(work, { cooperative: true }));
    expect(outcome).toEqual([true, 'committed']);
  });

  test('counts its timeout once on the circuit that they share', async () => {
    const { circuit } = await circuitWith({ cooperative: true });
    await timed(circuit.execute(() => circuit.execute(failsAfter(300), { timeout: 100 })));
    expect(totalsOf(circuit)).toMatchObject({ failures: 1, ignored: 1 });
  });
});

test('a method that throws the reason of its signal gives an error without a cycle', async () => {
  const { circuit } = await circuitWith({ timeout: 100, cooperative: true });
  const work = ({ signal }) => sleep(300).then(() => signal.throwIfAborted());
  const [error] = await timed(circuit.execute(work));
  expect([error.cause.code, error.cause.cause]).toEqual(['TIMEOUT', undefined]);
});

test.each([{}, { adaptive: true }, { bulkhead: { maxConcurrent: 20 } }])(
  'methods that never end keep a circuit with %j neither from opening nor from closing',
  async (options) => {
    const { circuit } = await circuitWith({
      ...options,
      timeout: 100,
      cooperative: true,
      failureThreshold: 3,
      openDuration: 1000,
    });
    for (let i = 0; i < 3; i++) begin(circuit);
    await tick(100);
    expect(circuit.state).toBe('open');
    await tick(1000);
    const probe = begin(circuit);
    await tick(100);
    expect([probe.started, circuit.state]).toEqual([true, 'open']);
    await tick(1000);
    await succeed(circuit, 3);
    expect(circuit.state).toBe('closed');
  },
);

test('an injected delay is not waited for, as the work has not begun', async () => {
  const { registry } = await serviceOf(class {}, { allowFaults: true });
  const circuit = registry.getOrCreate('dep', { timeout: 100, cooperative: true });
  circuit.inject({ delay: 5000, duration: '1m' });
  expect(await timed(circuit.execute(() => 'ran'))).toMatchObject([{ code: 'TIMEOUT' }, 100]);
});

describe('a cooperative stream', () => {
  test('goes on after a first item that is late', async () => {
    const { circuit } = await circuitWith({ timeout: 100, cooperative: true });
    const items = circuit.stream(async function* () {
      yield await sleep(300, 1);
      yield await sleep(300, 2);
    });
    expect(await timed(drain(items))).toEqual([[1, 2], 600]);
  });

  test('completes late without a value', async () => {
    const { circuit } = await circuitWith({ timeout: 100, cooperative: true });
    const empty = circuit.execute$(() => defer(() => sleep(300)).pipe(ignoreElements()));
    expect(await timed(lastValueFrom(empty, { defaultValue: 'none' }))).toEqual(['none', 300]);
  });

  test('ends after its first item if its caller has left', async () => {
    const { circuit } = await circuitWith({ cooperative: true });
    const ticks = circuit.execute$(() => interval(100), { signal: leavesAfter(50) });
    expect(await timed(lastValueFrom(ticks))).toEqual(['gone', 100]);
    expect(vi.getTimerCount()).toBe(0);
  });

  test('is stopped at once by a subscriber who leaves', async () => {
    const { circuit } = await circuitWith({ timeout: 10, cooperative: true });
    const subscription = circuit.execute$(() => interval(100)).subscribe();
    await tick(50);
    subscription.unsubscribe();
    expect(vi.getTimerCount()).toBe(0);
  });
});

test("a cooperative controller answers with its handler's late result", async () => {
  @Controller()
  @CircuitBreaker('db', { timeout: 10, cooperative: true })
  class Orders {
    @Get()
    async place() {
      await new Promise((resolve) => currentSignal()!.addEventListener('abort', resolve));
      return sleep(10, 'placed');
    }
  }
  const { url, registry } = await serve({}, { controllers: [Orders] });
  expect(await (await fetch(url)).text()).toBe('placed');
  expect(totalsOf(registry.get('db')).timeouts).toBe(1);
});

describe('cooperative with hedge', () => {
  const conflict = /cooperative is true, but must be false for a call with hedge/;
  const hedged = (options = {}) => {
    class Search {
      @CircuitBreaker('dep', { hedge: { delay: 10 }, ...options })
      async find() {
        return 'found';
      }
    }
    return Search;
  };

  test.each([
    ['the decorator', { cooperative: true }, {}],
    ['the circuit', {}, { circuits: { dep: { cooperative: '1' } } }],
    ['the defaults', {}, { defaults: { cooperative: true } }],
  ])('fails the boot when it comes from %s', async (_, own, module) => {
    const error = await outcomeOf(serviceOf(hedged(own), module));
    expect(error.message).toMatch(conflict);
    expect(error.message).toContain('Circuit "dep" on Search.find');
  });

  test('is settled by cooperative: false on the method', async () => {
    const module = { defaults: { cooperative: true } };
    const { service } = await serviceOf(hedged({ cooperative: false }), module);
    expect(await service.find()).toBe('found');
  });

  test('is refused by configure, which changes nothing', async () => {
    const { service, registry } = await serviceOf(hedged());
    expect(() => registry.get('dep').configure({ cooperative: true })).toThrow(conflict);
    expect([registry.get('dep').options().cooperative, await service.find()]).toEqual([
      undefined,
      'found',
    ]);
  });

  test.each(Object.keys(SHAPES))('fails a %s before its work starts', async (shape) => {
    const { circuit } = await circuitWith({ cooperative: true });
    const work = vi.fn();
    await expect(SHAPES[shape](circuit, work, { hedge: { delay: 10 } })).rejects.toThrow(conflict);
    expect(work).not.toHaveBeenCalled();
  });
});
