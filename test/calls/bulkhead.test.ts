import { AsyncLocalStorage } from 'node:async_hooks';
import { BulkheadFullError } from 'nestjs-circuit-breaker';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import {
  begin,
  boom,
  circuitWith,
  deferred,
  fail,
  outcomeOf,
  sleep,
  succeed,
} from '../support/calls.js';

const oneSlot = (maxQueue = 0) => ({
  bulkhead: { maxConcurrent: 1, maxQueue, queueTimeout: '5s' },
});
const load = (circuit) => circuit.snapshot().bulkhead;

describe('a bulkhead', () => {
  test('of 5 refuses 15 of 20 healthy calls, and the circuit stays closed', async () => {
    const { circuit, events } = await circuitWith({ bulkhead: { maxConcurrent: 5 } });
    const calls = Array.from({ length: 20 }, () => begin(circuit));
    const outcomes = await Promise.all(calls.map((call) => call.succeed()));
    expect(outcomes.filter((outcome) => outcome instanceof BulkheadFullError)).toHaveLength(15);
    expect(events[0]).toMatchObject({ type: 'refused', reason: 'bulkhead' });
    expect(circuit.snapshot()).toMatchObject({
      state: 'closed',
      window: { calls: 5 },
      totals: { refused: 15, ignored: 0 },
      bulkhead: { active: 0, queued: 0 },
    });
  });

  test('serves its queue in order, and refuses beyond it', async () => {
    const { circuit } = await circuitWith(oneSlot(2));
    const calls = [1, 2, 3, 4].map(() => begin(circuit));
    expect(load(circuit)).toEqual({ active: 1, queued: 2 });
    expect((await calls[3].outcome).code).toBe('BULKHEAD_FULL');
    await calls[0].succeed();
    expect(calls.map((call) => call.started)).toEqual([true, true, false, false]);
    await calls[1].fail();
    await calls[2].succeed();
    expect([load(circuit), vi.getTimerCount()]).toEqual([{ active: 0, queued: 0 }, 0]);
  });

  test('moves on when a queued call is aborted or expires', async () => {
    const { circuit } = await circuitWith(oneSlot(3));
    const caller = new AbortController();
    const [running, expiring] = [begin(circuit), begin(circuit)];
    await tick(4999);
    const [aborted, last] = [begin(circuit, { signal: caller.signal }), begin(circuit)];
    caller.abort('gone');
    await tick(1);
    expect([(await expiring.outcome).code, await aborted.outcome]).toEqual([
      'BULKHEAD_FULL',
      'gone',
    ]);
    await running.succeed();
    expect([expiring, aborted, last].map((call) => call.started)).toEqual([false, false, true]);
    expect(load(circuit)).toEqual({ active: 1, queued: 0 });
    expect(circuit.snapshot().totals).toMatchObject({ ignored: 0, failures: 0 });
  });

  test('starts none of a long queue once the circuit has opened, and loses no slot', async () => {
    const { circuit } = await circuitWith({ ...oneSlot(10_000), failureThreshold: 1 });
    const [first, ...queued] = Array.from({ length: 10_000 }, () => begin(circuit));
    await first.fail();
    const codes = await Promise.all(queued.map(async (call) => (await call.outcome).code));
    expect(new Set(codes)).toEqual(new Set(['CIRCUIT_OPEN']));
    await succeed(circuit, 3);
    expect(load(circuit)).toEqual({ active: 0, queued: 0 });
  });

  test('lets a queued call run, and count, after a reset', async () => {
    const { circuit } = await circuitWith(oneSlot(1));
    const [first, queued] = [begin(circuit), begin(circuit)];
    circuit.reset();
    await first.succeed();
    await queued.fail();
    expect(circuit.snapshot().window).toMatchObject({ calls: 1, failures: 1 });
  });

  test('gives back the place of a probe that it refuses', async () => {
    const { circuit, events } = await circuitWith({ ...oneSlot(), openDuration: 10 });
    const straggler = begin(circuit);
    circuit.trip();
    await tick(10);
    expect((await succeed(circuit)).code).toBe('BULKHEAD_FULL');
    await straggler.succeed();
    await succeed(circuit, 3);
    expect(events.at(-1)).toMatchObject({ type: 'closed', refused: 0 });
  });

  test('counts time in the queue neither as slow nor against the timeout', async () => {
    const { circuit } = await circuitWith({ ...oneSlot(1), timeout: 100, slowCallDuration: 95 });
    const calls = Promise.all([1, 2].map(() => circuit.execute(() => sleep(90, 'ok'))));
    await tick(180);
    expect([await calls, circuit.snapshot().window.slow]).toEqual([['ok', 'ok'], 0]);
  });

  test('holds a slot until the work really ends', async () => {
    const { circuit } = await circuitWith({ ...oneSlot(), timeout: 100 });
    const call = begin(circuit);
    await tick(100);
    expect(load(circuit).active).toBe(1);
    await call.succeed();
    await tick();
    expect([load(circuit).active, vi.getTimerCount()]).toEqual([0, 0]);
  });

  test('takes a slot back 60 s past the timeout, and only once', async () => {
    const { circuit } = await circuitWith({ ...oneSlot(), timeout: 100 });
    const call = begin(circuit);
    await tick(60_099);
    expect(load(circuit).active).toBe(1);
    await tick(1);
    expect(load(circuit).active).toBe(0);
    await call.succeed();
    await tick();
    expect(load(circuit).active).toBe(0);
  });

  test.each([{ maxConcurrent: 3 }, false as const])(
    'empties its queue when set to %j',
    async (bulkhead) => {
      const { circuit } = await circuitWith(oneSlot(2));
      const calls = [1, 2, 3].map(() => begin(circuit));
      circuit.configure({ bulkhead });
      expect(calls.map((call) => call.started)).toEqual([true, true, true]);
    },
  );

  test('does not let a call jump the queue as it drains', async () => {
    const { circuit } = await circuitWith(oneSlot(3));
    const order: string[] = [];
    const first = begin(circuit);
    const fallback = () => circuit.execute(() => order.push('newcomer'));
    const calls = [
      circuit.execute(
        () => {
          throw boom;
        },
        { fallback },
      ),
      circuit.execute(() => order.push('queued')),
    ];
    await Promise.all([first.succeed(), ...calls]);
    expect(order).toEqual(['queued', 'newcomer']);
  });
});

test("queued work, retries and fallbacks run in their own caller's context", async () => {
  const { circuit } = await circuitWith({ ...oneSlot(5), timeout: 100 });
  const request = new AsyncLocalStorage();
  const seen: unknown[] = [];
  const record = (step) => seen.push(`${step} ${request.getStore()}`);
  const caller = new AbortController();
  const first = request.run('a', () => begin(circuit));
  request.run('b', () => void circuit.execute(() => record('queued')));
  request.run('c', () => {
    const work = () => (record('attempt'), Promise.reject(boom));
    void circuit.execute(work, { retry: { attempts: 2 }, fallback: () => record('fallback') });
  });
  request.run('d', () =>
    begin(circuit, { signal: caller.signal, fallback: () => record('fallback') }),
  );
  request.run('e', () => caller.abort(new DOMException('', 'TimeoutError')));
  await first.succeed();
  await tick(200);
  expect(seen).toEqual(['fallback d', 'queued b', 'attempt c', 'attempt c', 'fallback c']);
});

describe('a call inside a call on the same circuit', () => {
  const twice = (circuit, work: any = () => 'ok') =>
    outcomeOf(circuit.execute(() => Promise.resolve().then(() => circuit.execute(work))));

  async function halfOpen(options = {}) {
    const made = await circuitWith({ openDuration: 10, ...options });
    made.circuit.trip();
    await tick(10);
    return made;
  }

  test('shares the probe place, which counts once', async () => {
    const { circuit } = await halfOpen();
    expect([await twice(circuit), await twice(circuit), circuit.state]).toEqual([
      'ok',
      'ok',
      'half-open',
    ]);
    await twice(circuit);
    expect(circuit.state).toBe('closed');
  });

  test('shares place and slot through another circuit, and lends them to no other', async () => {
    const { circuit, registry } = await halfOpen(oneSlot());
    const between = registry.getOrCreate('between', { timeout: 100, ...oneSlot() });
    expect(await circuit.execute(() => between.execute(() => succeed(circuit)))).toBe('ok');
    begin(between);
    expect((await circuit.execute(() => succeed(between))).code).toBe('BULKHEAD_FULL');
  });

  test("is refused by another half-open circuit's own probe", async () => {
    const { circuit, registry } = await circuitWith({ openDuration: 10 });
    const other = registry.getOrCreate('other', { openDuration: 10 });
    for (const each of [circuit, other]) each.trip();
    await tick(10);
    begin(other);
    expect((await circuit.execute(() => succeed(other))).code).toBe('CIRCUIT_OPEN');
  });

  test('reopens the circuit by failing, even if the outer call hides it', async () => {
    const { circuit } = await halfOpen({ successThreshold: 1 });
    await circuit.execute(() => fail(circuit));
    expect(circuit.state).toBe('open');
  });

  test('cannot ride on a probe from an earlier half-open', async () => {
    const { circuit } = await halfOpen();
    const gate = deferred();
    const outer = circuit.execute(() => gate.promise.then(() => succeed(circuit)));
    circuit.trip();
    await tick(10);
    begin(circuit);
    gate.resolve();
    expect((await outer).code).toBe('CIRCUIT_OPEN');
  });

  test('does not deadlock a bulkhead of 1, and each counts', async () => {
    const { circuit } = await circuitWith(oneSlot(5));
    expect(await twice(circuit)).toBe('ok');
    expect(circuit.snapshot()).toMatchObject({ window: { calls: 2 }, bulkhead: { active: 0 } });
  });

  test.each([
    ['CIRCUIT_OPEN', () => halfOpen()],
    ['BULKHEAD_FULL', () => circuitWith(oneSlot())],
  ])('shares nothing once the outer call has settled (%s)', async (code, make) => {
    const { circuit, registry } = await make();
    const between = registry.getOrCreate('between', { timeout: 100 });
    const gate = deferred();
    let late: any;
    await circuit.execute(() => {
      late = between.execute(() => gate.promise.then(() => succeed(circuit)));
    });
    begin(circuit);
    gate.resolve();
    expect((await late).code).toBe(code);
  });
});
