import { AsyncLocalStorage } from 'node:async_hooks';
import { CircuitBreaker, CircuitOpenError } from 'nestjs-circuit-breaker';
import { firstValueFrom, of } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, boom, circuitWith, outcomeOf, sleep, succeed } from '../support/calls.js';
import { serviceOf, totalsOf } from '../support/services.js';

async function tripped(options = {}) {
  const made = await circuitWith({
    maxWait: '5s',
    openDuration: '1s',
    successThreshold: 2,
    ...options,
  });
  made.circuit.trip();
  made.events.length = made.logs.length = 0;
  return made;
}
const started = (calls) => calls.map((call) => call.started);

describe('with maxWait, a call', () => {
  test('waits its turn, may be the probe, and counts nothing for the wait', async () => {
    const { circuit, events } = await tripped({ timeout: 100, slowCallDuration: 50 });
    const calls = [1, 2, 3, 4].map(() => begin(circuit));
    await tick(999);
    expect(started(calls)).toEqual([false, false, false, false]);
    await tick(1);
    expect(started(calls)).toEqual([true, false, false, false]);
    await calls[0].succeed();
    expect(started(calls)).toEqual([true, true, false, false]);
    await calls[1].succeed();
    expect(await Promise.all(calls.map((call) => call.succeed()))).toEqual(Array(4).fill('ok'));
    expect(calls.map((call) => call.context.attempt)).toEqual([1, 1, 1, 1]);
    expect(totalsOf(circuit)).toMatchObject({ successes: 4, refused: 0, ignored: 0, timeouts: 0 });
    expect(events.filter(({ type }) => type === 'wait')).toMatchObject(
      Array(4).fill({ reason: 'open' }),
    );
    expect(vi.getTimerCount()).toBe(0);
  });

  test('is refused when its time is up, and then has its fallback', async () => {
    const { circuit } = await tripped({ openDuration: '8s' });
    const calls = [
      begin(circuit),
      begin(circuit, { fallback: () => 'spare' }),
      begin(circuit, { maxWait: '9s' }),
    ];
    await tick(4999);
    expect(totalsOf(circuit).refused).toBe(0);
    await tick(1);
    expect(await calls[0].outcome).toMatchObject({ code: 'CIRCUIT_OPEN', retryAfterMs: 3000 });
    expect([await calls[1].outcome, totalsOf(circuit).refused]).toEqual(['spare', 2]);
    await tick(3000);
    expect(calls[2].started).toBe(true);
  });

  test.each([false, 0, ' 0 '])('does not wait with a maxWait of its own of %j', async (maxWait) => {
    const { circuit } = await tripped();
    expect(await begin(circuit, { maxWait }).outcome).toBeInstanceOf(CircuitOpenError);
  });

  test('sets no timer but its own under a kill switch, and goes when that is lifted', async () => {
    const { circuit } = await tripped();
    circuit.forceOpen();
    const call = begin(circuit);
    expect(vi.getTimerCount()).toBe(1);
    circuit.reset();
    await tick();
    expect([call.started, vi.getTimerCount()]).toEqual([true, 0]);
  });

  test('stays in line through a failed probe, and behind one that hangs', async () => {
    const { circuit } = await tripped({ probeTimeout: 500 });
    const calls = [1, 2, 3].map(() => begin(circuit));
    await tick(1000);
    await calls[0].fail();
    await tick(999);
    expect(calls[1].started).toBe(false);
    await tick(500);
    expect(started(calls)).toEqual([true, true, false]);
    await tick(1);
    expect(calls[2].started).toBe(true);
  });

  test('does not jump the line as it moves', async () => {
    const { circuit } = await tripped();
    const order: number[] = [];
    const call = (n) => circuit.execute(() => order.push(n));
    const calls = [call(1), call(2)];
    circuit.reset();
    await Promise.all([...calls, call(3)]);
    expect(order).toEqual([1, 2, 3]);
  });

  test("leaves at its caller's abort, and at shutdown", async () => {
    const { circuit, app } = await tripped();
    const caller = new AbortController();
    const calls = [begin(circuit, { signal: caller.signal }), begin(circuit)];
    caller.abort('gone');
    expect(await calls[0].outcome).toBe('gone');
    await app.close();
    expect([await calls[1].outcome, await succeed(circuit)]).toEqual(
      Array(2).fill(expect.any(CircuitOpenError)),
    );
    expect([totalsOf(circuit).refused, vi.getTimerCount()]).toEqual([3, 0]);
  });

  test('keeps its own async context, for its work and its fallback', async () => {
    const { circuit } = await tripped();
    const request = new AsyncLocalStorage();
    const look = () => request.getStore();
    const calls = [
      request.run('a', () => circuit.execute(look)),
      request.run('b', () => circuit.execute(look, { maxWait: 1, fallback: look })),
      request.run('c', () => firstValueFrom(circuit.execute$(() => of(look())))),
    ];
    await tick(1000);
    expect(await Promise.all(calls)).toEqual(['a', 'b', 'c']);
  });

  test('is retried after the wait, if its own failure opened the circuit', async () => {
    const retry = { attempts: 9, delay: 0 };
    const { circuit } = await circuitWith({
      failureThreshold: 1,
      openDuration: '1s',
      maxWait: '2.5s',
      retry,
    });
    const work = vi.fn(() => Promise.reject(boom));
    const call = outcomeOf(circuit.execute(work));
    await tick(2499);
    expect([work.mock.calls.length, totalsOf(circuit).refused]).toEqual([3, 0]);
    await tick(10);
    expect([totalsOf(circuit).refused, (await call).cause]).toEqual([1, boom]);
  });

  test('that a probe makes does not wait behind those who wait for the probe', async () => {
    const { circuit } = await tripped();
    const probe = circuit.execute(() => succeed(circuit));
    begin(circuit);
    await tick(1000);
    expect(await probe).toBe('ok');
  });

  test('that another circuit makes waits in line like any', async () => {
    const { circuit, registry } = await tripped();
    const first = begin(circuit);
    const second = await registry
      .getOrCreate('outer', { timeout: '1h' })
      .execute(() => begin(circuit));
    await tick(1000);
    expect(started([first, second])).toEqual([true, false]);
  });

  test('waits for a full bulkhead too', async () => {
    const { circuit, events } = await circuitWith({ maxWait: 100, bulkhead: { maxConcurrent: 1 } });
    const calls = [1, 2, 3].map(() => begin(circuit));
    await calls[0].succeed();
    await tick(100);
    expect([calls[1].started, (await calls[2].outcome).code]).toEqual([true, 'BULKHEAD_FULL']);
    expect(events.slice(0, 2)).toMatchObject(Array(2).fill({ type: 'wait', reason: 'bulkhead' }));
  });

  test('waits for the slot of work that has timed out', async () => {
    const { circuit } = await circuitWith({
      maxWait: '1s',
      timeout: 10,
      bulkhead: { maxConcurrent: 1 },
    });
    void outcomeOf(circuit.execute(() => sleep(100)));
    const call = begin(circuit);
    await tick(100);
    expect(call.started).toBe(true);
  });

  test("whose time is up may still take a place in the bulkhead's queue", async () => {
    const { circuit } = await circuitWith({
      maxWait: 100,
      bulkhead: { maxConcurrent: 1, maxQueue: 1, queueTimeout: 80 },
    });
    const calls = [begin(circuit), begin(circuit, { maxWait: false }), begin(circuit)];
    await tick(179);
    expect(totalsOf(circuit).refused).toBe(1);
    await tick(1);
    expect([(await calls[2].outcome).code, totalsOf(circuit).refused]).toEqual([
      'BULKHEAD_FULL',
      2,
    ]);
  });

  test('goes when a dry run is turned on', async () => {
    const { circuit } = await tripped();
    const call = begin(circuit);
    circuit.configure({ enforce: false });
    await tick();
    expect(call.started).toBe(true);
  });
});

test('maxWait is an option of the decorator', async () => {
  class Service {
    @CircuitBreaker('dep', { maxWait: '2s', openDuration: '1s' })
    async work() {
      return 'done';
    }
  }
  const { service, registry } = await serviceOf(Service);
  registry.get('dep').trip();
  const call = service.work();
  await tick(1000);
  expect(await call).toBe('done');
});

test("calls that an opening turns out of the bulkhead's queue keep their order", async () => {
  const { circuit } = await circuitWith({
    maxWait: '5s',
    openDuration: 30,
    bulkhead: { maxConcurrent: 1, maxQueue: 3 },
  });
  const order: number[] = [];
  const numbers = [0, 1, 2, 3, 4, 5, 6];
  for (const n of numbers) void circuit.execute(() => sleep(5, order.push(n)));
  circuit.trip();
  await tick(100);
  expect(order).toEqual(numbers);
});

test('a waiter that gives up is told the time that is left', async () => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 1, per: '1s' }, maxWait: 600 });
  await succeed(circuit);
  const call = succeed(circuit);
  await tick(600);
  expect(await call).toMatchObject({ code: 'THROTTLED', retryAfterMs: 400 });
});
