import { Injectable } from '@nestjs/common';
import { DelayedError } from 'bullmq';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { postponeJob } from 'nestjs-circuit-breaker/bullmq';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, boom, circuitWith, never, outcomeOf, succeed, timed } from '../support/calls.js';
import { deadline, serviceOf } from '../support/services.js';

const ONE_A_SECOND = { rateLimit: { limit: 1, per: 1000 } };
const WAIT = { maxWait: '1h' };

describe('a waiter that leaves', () => {
  test('lets the next ask at once, which may need less', async () => {
    const { circuit } = await circuitWith({ rateLimit: { limit: 10, per: '1m', weighted: true } });
    await circuit.execute(() => 'ok', { cost: 5, ...WAIT });
    const caller = new AbortController();
    begin(circuit, { cost: 9, signal: caller.signal, ...WAIT });
    const small = begin(circuit, { cost: 1, ...WAIT });
    await tick(10);
    expect(small.started).toBe(false);
    caller.abort();
    await tick();
    expect([small.started, circuit.snapshot().waiting, vi.getTimerCount()]).toEqual([
      true,
      undefined,
      0,
    ]);
  });

  test.each([0, 1])(
    "at its caller's deadline, behind %d others, gets its fallback",
    async (others) => {
      const { circuit } = await circuitWith(WAIT);
      circuit.forceOpen();
      for (let i = 0; i < others; i++) begin(circuit);
      const call = circuit.execute(never, {
        signal: deadline(100),
        fallback: (error) => error.name,
      });
      expect(await timed(call)).toEqual(['TimeoutError', 100]);
      expect(circuit.snapshot().waiting?.calls ?? 0).toBe(others);
    },
  );
});

test('a call that is cancelled before it starts does not join the queue', async () => {
  const { circuit, events } = await circuitWith(WAIT);
  circuit.forceOpen();
  begin(circuit);
  const signal = AbortSignal.abort(new DOMException('late', 'TimeoutError'));
  expect(await circuit.execute(never, { signal, fallback: () => 'spare' })).toBe('spare');
  expect(circuit.snapshot().waiting.calls).toBe(1);
  expect(events.filter(({ type }) => type === 'wait')).toHaveLength(1);
});

describe('behind other waiters, a call that another circuit makes', () => {
  test.each([
    ['waits until its deadline if the room comes after that', 600, ['CallTimeoutError', 600]],
    ['waits its turn if not', 5000, ['ok', 1700]],
  ])('%s', async (_, timeout, expected) => {
    const { circuit, registry } = await circuitWith({ ...ONE_A_SECOND, ...WAIT });
    await tick(60_000);
    await succeed(circuit);
    begin(circuit).succeed();
    await tick(300);
    const inner = () => circuit.execute(() => 'ok').catch(({ name }) => name);
    expect(
      await timed(
        registry
          .getOrCreate('page')
          .execute(inner, { timeout })
          .catch(({ name }) => name),
      ),
    ).toEqual(expected);
  });

  test('does not pass them', async () => {
    const rateLimit = { limit: 10, per: '1m', weighted: true };
    const { circuit, registry } = await circuitWith({ rateLimit, ...WAIT });
    for (const cost of [5, 9]) begin(circuit, { cost });
    await tick();
    let inner;
    void registry.getOrCreate('page').execute(() => (inner = begin(circuit)), { timeout: '1h' });
    await tick();
    expect(inner.started).toBe(false);
  });
});

test.each([
  ['a', 'b'],
  ['b', 'a'],
])('a circuit shows the longest wait of its keys, of which %s is first', async (first, second) => {
  const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 1, maxQueue: 1 }, ...WAIT });
  for (const key of 'aabb') begin(circuit.forKey(key), { maxWait: false });
  begin(circuit.forKey(first));
  await tick(300);
  begin(circuit.forKey(second));
  await tick(100);
  expect(circuit.snapshot()).toMatchObject({
    waiting: { calls: 2, longestMs: 400, reason: 'bulkhead' },
    bulkhead: { active: 2, queued: 2 },
  });
});

test('a Retry-After that a job outlasts is taken from its maxWait', async () => {
  const { circuit } = await circuitWith({ adaptive: true, retry: { attempts: 5 }, maxWait: '50s' });
  const tooMany = Object.assign(new Error(), { status: 429, headers: { 'retry-after': '20' } });
  const work = vi.fn().mockRejectedValue(tooMany);
  expect(await timed(circuit.execute(work))).toEqual([tooMany, 40_000]);
});

describe('postponeJob', () => {
  async function processorWith(dep, key?) {
    @Injectable()
    class Processor {
      @CircuitBreaker('dep', { key: () => key, fallback: postponeJob })
      async process(job): Promise<unknown> {
        return job.work();
      }
    }
    const { service, registry } = await serviceOf(Processor, { circuits: { dep } });
    const named = registry.get('dep');
    const job = { attemptsStarted: 1, attemptsMade: 0, moveToDelayed: vi.fn() };
    const process = (work: any = () => 'ok') => timed(service.process({ ...job, work }));
    return { process, registry, circuit: key ? named.forKey(key) : named };
  }

  const postponed = expect.any(DelayedError);

  test.each([
    ['at once if its key is open, which would hold a slot against other keys', 'a', 0],
    ['after its maxWait if the whole circuit is', undefined, 5000],
  ])('moves a job %s', async (_, key, ms) => {
    const { process, circuit } = await processorWith({ maxWait: '5s' }, key);
    circuit.forceOpen();
    expect(await process()).toEqual([postponed, ms]);
  });

  test("lets a job wait for its key's quota", async () => {
    const { process, circuit } = await processorWith({ ...ONE_A_SECOND, ...WAIT }, 'a');
    await succeed(circuit);
    expect(await process()).toEqual(['ok', 1000]);
  });

  test('is the only fallback that does not wait for its key', async () => {
    const { circuit } = await circuitWith({ maxWait: '5s' });
    circuit.forKey('a').forceOpen();
    const call = circuit.forKey('a').execute(never, { fallback: () => 'spare' });
    expect(await timed(call)).toEqual(['spare', 5000]);
  });

  test('gives the real error of a job that has run, and whose retry is refused', async () => {
    const { process } = await processorWith({ failureThreshold: 1, retry: true });
    expect(await process(() => Promise.reject(boom))).toEqual([boom, 0]);
  });

  test("gives a nested call's refusal as it is", async () => {
    const { process, registry } = await processorWith({});
    const inner = registry.getOrCreate('inner');
    inner.forceOpen();
    const [error] = await process(() => inner.execute(never));
    expect(error).toMatchObject({ name: 'CircuitOpenError', circuit: 'inner' });
  });

  test('gives a timeout as it is', async () => {
    const { process } = await processorWith({ timeout: 100 });
    expect(await process(never)).toMatchObject([{ name: 'CallTimeoutError' }, 100]);
  });
});

describe('a backlog under a bulkhead', () => {
  async function beside(maxConcurrent) {
    const { circuit } = await circuitWith({ bulkhead: { maxConcurrent } });
    const room = async () => {
      const caller = new AbortController();
      const options = { signal: caller.signal, ...WAIT };
      const calls = Array.from({ length: 20 }, () => begin(circuit, options));
      const count = calls.filter(({ started }) => started).length;
      caller.abort();
      for (const call of calls) await call.succeed();
      return count;
    };
    const liveFor = async (ms, count = 1) => {
      const calls = Array.from({ length: count }, () => begin(circuit));
      await tick(ms);
      for (const call of calls) await call.succeed();
    };
    await tick(20_000);
    await room();
    return { circuit, room, liveFor };
  }

  test.each([
    [[4000], 7],
    [[9000], 7],
    [[11_000], 10],
    [[6000, 5000], 10],
  ])('leaves the peak of live calls free, and after %j ms takes %d', async (waits, taken) => {
    const { room, liveFor } = await beside(10);
    await liveFor(0, 3);
    let last;
    for (const ms of waits) last = await tick(ms).then(room);
    expect(last).toBe(taken);
  });

  test('does not leave a second slot for one that is in use', async () => {
    const { circuit, room } = await beside(10);
    for (let i = 0; i < 3; i++) begin(circuit);
    expect(await room()).toBe(7);
  });

  test('goes on by itself once the slots are no longer kept', async () => {
    const { circuit, liveFor } = await beside(2);
    await liveFor(0);
    const [, second] = [begin(circuit, WAIT), begin(circuit, WAIT)];
    await tick(9999);
    expect(circuit.snapshot().waiting.reason).toBe('bulkhead');
    await tick(1);
    expect(second.started).toBe(true);
  });

  test.each([
    [[100], 4],
    [[100, 100, 100], 4],
    [[100, 900], 7],
  ])('counts refused calls as in flight for the usual time, after %j ms', async (times, kept) => {
    const { circuit, room, liveFor } = await beside(10);
    for (const ms of times) await liveFor(ms);
    const job = Array.from({ length: 9 }, () => begin(circuit, WAIT));
    const live = begin(circuit);
    for (let i = 0; i < 12; i++) await tick(35).then(() => outcomeOf(circuit.execute(never)));
    for (const call of [live, ...job]) await call.succeed();
    expect(10 - (await room())).toBe(kept);
  });
});
