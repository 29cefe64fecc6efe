import { Injectable } from '@nestjs/common';
import { CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import { describe, expect, test, vi } from 'vitest';
import { boot, tick, useFakeTime } from '../support/app.js';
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
import { deadline } from '../support/services.js';

const entered = vi.hoisted(() => ({ calls: 0, results: [] as any[] }));

// Adds two policies to the list, and notes the calls that enter the stage and how they leave it.
vi.mock('../../lib/policies/index.js', async (original) => {
  const { POLICIES } = await original<any>();
  const { timed, maxCalls } = await import('../support/toy-policies.js');
  const stage = (inner) => (call, sink) => {
    entered.calls++;
    const settle = (result) => (entered.results.push(result), sink.settle(result));
    timed.stage!(inner)(call, { settle });
  };
  return { POLICIES: [{ ...timed, stage }, ...POLICIES, maxCalls] };
});

async function serviceWith(options) {
  @Injectable()
  class Service {
    @CircuitBreaker('dep', { key: (key) => key, signal: (_, __, signal) => signal, ...options })
    async call(_key, work, _signal?) {
      return work();
    }
  }
  useFakeTime();
  const { app, registry } = await boot({}, { providers: [Service] });
  const service = app.get(Service);
  const call = (key, work, signal?) => outcomeOf(service.call(key, work, signal));
  return { call, circuit: registry.get('dep') };
}

describe('a new resource', () => {
  test('takes its option from the decorator, and counts for each key', async () => {
    const { call, circuit } = await serviceWith({ maxCalls: '2' });
    const outcomes: any[] = [];
    for (const key of ['a', 'a', 'a', 'b']) outcomes.push(await call(key, () => 'ok'));
    expect(outcomes).toMatchObject(['ok', 'ok', { code: 'THROTTLED' }, 'ok']);
    expect(circuit.options()).toMatchObject({ maxCalls: 2 });
    expect(circuit.forKey('a').snapshot()).toMatchObject({ callsLeft: 0, totals: { refused: 1 } });
  });

  test('refuses nothing in a dry run', async () => {
    const { circuit } = await circuitWith({ maxCalls: 1, enforce: false });
    expect(await succeed(circuit, 3)).toBe('ok');
    circuit.configure({ enforce: true });
    expect((await succeed(circuit)).code).toBe('THROTTLED');
  });

  test('makes calls with maxWait wait, until it is configured away', async () => {
    const { circuit } = await circuitWith({ maxCalls: 1, maxWait: '1s' });
    const [, second] = [begin(circuit), begin(circuit)];
    await tick(500);
    expect(second.started).toBe(false);
    circuit.configure({ maxCalls: false } as any);
    await tick();
    expect(second.started).toBe(true);
  });

  test('has its option checked', async () => {
    await expect(serviceWith({ maxCalls: 'many' })).rejects.toThrow(/maxCalls is 'many', but/);
  });
});

describe('a new stage', () => {
  test('takes its option from the decorator, and keeps its state for each key', async () => {
    const { call, circuit } = await serviceWith({ timed: true });
    void call('a', () => sleep(30));
    void call('b', () => sleep(10));
    await tick(30);
    expect(['a', 'b'].map((key) => circuit.forKey(key).snapshot())).toMatchObject([
      { longestMs: 30 },
      { longestMs: 10 },
    ]);
  });

  describe.each([
    ['deadline', 'failure', new DOMException('', 'TimeoutError')],
    ['abort', 'ignored', new Error('gone')],
  ])("hears once of a caller's %s", (_, outcome, reason) => {
    const untilAborted = () => sleep(100).then(() => currentSignal()!.throwIfAborted());

    test.each([
      ['an attempt', {}, never],
      ["a retry's delay", { retry: { delay: '1s', jitter: false } }, () => Promise.reject(boom)],
      ['a wait', { maxCalls: 1, maxWait: '1s' }, never],
      ['hedged attempts', { hedge: { delay: '10ms' } }, never],
      ['a cooperative attempt', { cooperative: true, retry: true }, untilAborted],
      ['a call whose fallback declines', { fallback: () => {}, fallbackIf: () => false }, never],
    ])('during %s', async (_, options, work) => {
      const { call, circuit } = await serviceWith({ timed: true, ...options });
      await call('a', () => 'first');
      entered.results.length = 0;
      const caller = new AbortController();
      const ended = call('a', work, caller.signal);
      setTimeout(() => caller.abort(reason), 99);
      await tick(100);
      expect(await ended).toBe(reason);
      expect(entered.results).toMatchObject([{ outcome, value: reason }]);
      expect((circuit.forKey('a').snapshot() as any).longestMs).toBeGreaterThanOrEqual(99);
    });
  });

  test.each([
    ['first in line', 1],
    ['in line for a retry', 2],
  ])('is entered once by a call whose deadline falls as it stands %s', async (_, attempts) => {
    const { circuit } = await circuitWith({
      timed: true,
      failureThreshold: 4,
      openDuration: '5s',
    });
    await fail(circuit, 4);
    if (attempts > 1) await tick(5000);
    entered.calls = 0;
    const options = { maxWait: '1h', retry: { attempts, delay: 0 }, signal: deadline(10) };
    const call = outcomeOf(circuit.execute(() => Promise.reject(boom), options));
    await tick(10);
    expect([(await call).name, entered.calls]).toEqual(['TimeoutError', 1]);
  });

  test('works in a dry run, and can be switched off for one call', async () => {
    const { circuit } = await circuitWith({ timed: true, enforce: false });
    void circuit.execute(() => sleep(10));
    void circuit.execute(() => sleep(50), { timed: false } as any);
    await tick(50);
    expect(circuit.snapshot()).toMatchObject({ longestMs: 10 });
  });

  test('gets a hint at boot when every decorator overrides its option', async () => {
    @Injectable()
    class Service {
      @CircuitBreaker('dep', { timed: false } as any)
      async call() {}
    }
    const { logs } = await boot({ circuits: { dep: { timed: true } } }, { providers: [Service] });
    expect(logs).toContainEqual(expect.stringMatching(/timed in .* applies to no decorator/));
  });
});
