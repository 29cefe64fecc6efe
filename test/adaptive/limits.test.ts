import { ThrottledError } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, fail, never, outcomeOf, sleep, succeed } from '../support/calls.js';
import { httpError, load, server } from '../support/load.js';

const limitEvents = (events) => events.filter(({ type }) => type.endsWith('limited'));

async function against(fields, options = {}) {
  const made = await circuitWith({ adaptive: true, timeout: '1s', ...options });
  const dep = server(fields);
  const run = (rate, seconds, call?) =>
    load(() => made.circuit.execute(dep.work, call), rate, seconds);
  return { ...made, dep, run };
}

/** Twice what the dependency can take, until the limit has settled. */
async function overloaded(options = {}) {
  const made = await against({ workers: 2, serviceMs: 100 }, options);
  await made.run(40, 4);
  return made;
}

describe('a queue', () => {
  test('is kept half-way to the timeout, and the limit lifts by itself', async () => {
    const { circuit, events, run } = await overloaded();
    expect(await run(40, 5)).toEqual({
      ok: expect.closeTo(90, -0.7),
      THROTTLED: expect.closeTo(100, -0.7),
    });
    expect(circuit.snapshot()).toMatchObject({
      state: 'closed',
      limit: { concurrency: expect.closeTo(11, -0.5) },
    });
    await tick(4000);
    expect(circuit.snapshot().limit).toBeDefined();
    await tick(8000);
    expect(circuit.snapshot()).not.toHaveProperty('limit');
    const { refused } = circuit.snapshot().totals;
    expect(limitEvents(events)).toMatchObject([
      {
        type: 'limited',
        circuit: 'dep',
        trigger: 'lateness',
        reason: 'calls are nearing their timeout',
      },
      {
        type: 'unlimited',
        reason: 'the limit is of no more use',
        refused,
        durationMs: expect.closeTo(20_000, -3.3),
      },
    ]);
    expect(events).toContainEqual(expect.objectContaining({ type: 'refused', reason: 'adaptive' }));
  });

  test('a hang is cut off at half the timeout, and then opens the circuit', async () => {
    const { dep, run, events } = await against({}, { timeout: '10s' });
    await run(10, 2);
    Object.assign(dep, { hangs: true, calls: 0 });
    await run(10, 10);
    expect(dep.calls).toBe(53);
    await run(10, 1);
    expect(limitEvents(events).at(-1)).toMatchObject({
      type: 'unlimited',
      reason: 'the circuit opened',
    });
  });

  test('a dependency that leaps to slow is let be at its first answer', async () => {
    const { dep, run } = await against({});
    await run(50, 1);
    dep.serviceMs = 800;
    expect((await run(50, 1)).THROTTLED).toBeLessThan(15);
    expect(await run(50, 3)).not.toHaveProperty('THROTTLED');
  });

  test('so is one that creeps there, once fewer calls prove no quicker', async () => {
    const { dep, run } = await against({});
    for (; dep.serviceMs < 750; dep.serviceMs += 50) await run(20, 0.5);
    await run(20, 4);
    expect(await run(20, 3)).not.toHaveProperty('THROTTLED');
  });

  test("a call's own timeout counts", async () => {
    const { run } = await against({ workers: 2, serviceMs: 100 }, { timeout: false });
    await run(40, 4, { timeout: '1s' });
    expect(await run(40, 2, { timeout: '1s' })).toMatchObject({ ok: expect.closeTo(30, -0.7) });
  });
});

describe('after a closing', () => {
  async function recovered() {
    const made = await circuitWith({ adaptive: true });
    await fail(made.circuit, 4);
    await tick(20);
    await succeed(made.circuit, 3);
    return made;
  }
  const burst = (circuit) =>
    Array.from({ length: 20 }, () => begin(circuit)).filter(({ started }) => started);

  test('calls start small and grow, and only a limit that refuses is told', async () => {
    const { circuit, events } = await recovered();
    expect(circuit.snapshot()).not.toHaveProperty('limit');
    const sizes: number[] = [];
    while (sizes.at(-1) !== 20 && sizes.length < 10) {
      const started = burst(circuit);
      sizes.push(started.length);
      await tick(50);
      for (const call of started) await call.succeed();
    }
    expect(sizes).toEqual([2, 4, 5, 8, 12, 17, 20]);
    expect(limitEvents(events)).toMatchObject([
      {
        trigger: 'recovery',
        reason: 'the dependency has just come back',
        limit: { concurrency: 2 },
      },
    ]);
  });

  test('calls that never end do not keep their places, and a waiter finds out', async () => {
    const { circuit } = await recovered();
    burst(circuit);
    const waiter = begin(circuit, { maxWait: '1m' });
    await tick(5000);
    expect(waiter.started).toBe(false);
    await tick(1000);
    expect(waiter.started).toBe(true);
  });

  test("a nested call shares its caller's place", async () => {
    const { circuit } = await recovered();
    void circuit.execute(never);
    expect(await circuit.execute(() => circuit.execute(() => 'inner'))).toBe('inner');
  });
});

describe('rejections', () => {
  test('a quota is found, used and left behind', async () => {
    const { circuit, dep, run, events } = await against({ quota: 20 }, { timeout: false });
    await run(50, 5);
    const counts = await run(50, 10);
    expect(counts.ok).toBeGreaterThan(190);
    expect(counts[429]).toBeLessThan(12);
    expect(circuit.snapshot().limit).toEqual({ rate: expect.closeTo(20, -1) });
    dep.quota = Infinity;
    await run(50, 10);
    expect(limitEvents(events)).toMatchObject([
      { trigger: 'throttling', reason: 'the dependency asks for fewer calls' },
      { type: 'unlimited' },
    ]);
  });

  test('also by a circuit with no timeout that has long been healthy', async () => {
    const { circuit, dep, run } = await against({}, { timeout: false });
    await succeed(circuit, 1100);
    await tick(60_000);
    dep.quota = 20;
    await run(50, 3);
    expect((await run(50, 5)).ok).toBeGreaterThan(90);
    expect(circuit.snapshot().limit).toHaveProperty('rate');
  });

  test('a pace obeys Retry-After, and its refusal says how long is left', async () => {
    const { circuit } = await circuitWith({ adaptive: true });
    await fail(circuit, 4, httpError(429, { 'retry-after': '8' }));
    await tick(7000);
    const error = await succeed(circuit);
    expect(error).toBeInstanceOf(ThrottledError);
    expect(error.retryAfterMs).toBe(1000);
    await tick(1000);
    expect(await succeed(circuit)).toBe('ok');
  });

  test('a full pool is found from its quick errors, without opening', async () => {
    const { circuit, run, events } = await against({ workers: 5, queue: 2, serviceMs: 200 });
    await run(50, 4);
    const counts = await run(50, 8);
    expect(counts.ok).toBeGreaterThan(190);
    expect(counts[503]).toBeLessThan(25);
    expect(circuit.snapshot().limit).toEqual({ concurrency: expect.closeTo(7, -0.5) });
    expect(limitEvents(events)).toMatchObject([
      { trigger: 'shedding', reason: 'calls are being rejected' },
    ]);
  });

  test.each([429, 503])('a %i that comes at any load is not limited for long', async (status) => {
    const { circuit } = await circuitWith({ adaptive: true });
    let n = 0;
    const work = () => (++n % 4 ? sleep(200, 'ok') : Promise.reject(httpError(status)));
    await load(() => circuit.execute(work), 50, 20);
    expect((await load(() => circuit.execute(work), 50, 10)).ok).toBeGreaterThan(320);
  });
});

describe('with the other options', () => {
  test('a fallback covers a refusal, which counts for nothing', async () => {
    const { circuit, run } = await overloaded();
    expect(Object.keys(await run(40, 1, { fallback: () => 'stale' })).sort()).toEqual([
      'ok',
      'stale',
    ]);
    expect(circuit.snapshot().totals).toMatchObject({
      ignored: 0,
      failures: expect.closeTo(0, -1.3),
    });
  });

  test('no retry is spent and no hedge runs against a limit', async () => {
    const { circuit, dep, run, events } = await overloaded();
    await run(40, 1, { hedge: { delay: 10 } });
    await tick(1000);
    Object.assign(dep, { fails: true, calls: 0 });
    const call = outcomeOf(circuit.execute(dep.work, { retry: { delay: 0 } }));
    await tick(1000);
    expect(await call).toMatchObject({ status: 503 });
    expect(dep.calls).toBe(1);
    expect(events.filter(({ type }) => type === 'hedge')).toEqual([]);
  });

  test("an 'auto' hedge does not join a queue, but still overtakes a lost call", async () => {
    const { circuit, dep, run, events } = await against({ workers: 4, serviceMs: 50 });
    const call = { hedge: { delay: 'auto' } };
    await run(50, 1, call);
    dep.hangs = true;
    const lost = circuit.execute(dep.work, call);
    dep.hangs = false;
    await run(50, 1, call);
    expect(await lost).toBe('ok');
    dep.workers = 1;
    await run(50, 1, call);
    expect(events.filter(({ type }) => type === 'hedge').length).toBeLessThan(8);
  });

  test.each([
    ['a queue', { workers: 2, serviceMs: 100 }],
    ['a quota', { quota: 20 }],
  ])('with maxWait, calls take turns at %s', async (_, fields) => {
    const { circuit, run } = await against(fields, { maxWait: '1m' });
    await run(40, 4);
    const before = circuit.snapshot().totals.successes;
    await run(40, 5);
    expect(circuit.snapshot().totals.successes - before).toBeGreaterThan(90);
    expect(circuit.snapshot().totals.refused).toBe(0);
  });

  test("time in a bulkhead's queue is not the dependency's", async () => {
    const { run, events } = await against(
      { serviceMs: 100 },
      { bulkhead: { maxConcurrent: 2, maxQueue: 100 } },
    );
    await run(40, 4);
    expect(limitEvents(events)).toEqual([]);
  });

  test('a long stream is not a late call', async () => {
    const { circuit, events } = await circuitWith({ adaptive: true, timeout: '1s' });
    async function* items() {
      for (let i = 0; i < 5; i++) yield await sleep(i ? 1000 : 50, 'ok');
    }
    const read = async () => {
      let last;
      for await (last of circuit.stream(items));
      return last;
    };
    await succeed(circuit);
    expect(await load(read, 10, 6)).toEqual({ ok: 20 });
    expect(limitEvents(events)).toEqual([]);
  });

  test('each key has limits of its own', async () => {
    const { circuit, dep } = await against({ quota: 5 });
    await load(() => circuit.forKey('a').execute(dep.work), 20, 2);
    expect(await succeed(circuit.forKey('b'), 50)).toBe('ok');
    expect(circuit.forKey('a').snapshot().limit).toHaveProperty('rate');
    expect(circuit.snapshot().keys).toEqual({ total: 2, open: 0, limited: 1 });
    expect(circuit.snapshot()).not.toHaveProperty('limit');
  });

  test('a dry run reports what it would refuse, and refuses nothing', async () => {
    const { circuit, run, events, logs } = await against({ quota: 20 }, { enforce: false });
    expect(await run(50, 2)).not.toHaveProperty('THROTTLED');
    expect(logs[0]).toMatch(/is limited to .* This is a dry run/);
    circuit.reset();
    expect(limitEvents(events).some(({ refused }) => refused > 0)).toBe(true);
    expect(circuit.snapshot().totals.refused).toBe(0);
  });

  test.each([
    ['reset', (circuit) => circuit.reset(), 'it was lifted by hand'],
    ['forceClosed', (circuit) => circuit.forceClosed(), 'it was lifted by hand'],
    ['configure', (circuit) => circuit.configure({ adaptive: false }), 'adaptive was switched off'],
  ])('%s lifts a limit at once', async (_, act, reason) => {
    const { circuit, events } = await overloaded();
    act(circuit);
    expect(limitEvents(events).at(-1)).toMatchObject({ type: 'unlimited', reason });
    expect(circuit.snapshot()).not.toHaveProperty('limit');
    expect(Array.from({ length: 50 }, () => begin(circuit)).every(({ started }) => started)).toBe(
      true,
    );
  });

  test('a circuit that is forced closed takes no new limit', async () => {
    const { circuit, run } = await against({ quota: 20 });
    circuit.forceClosed();
    expect(Object.keys(await run(50, 3))).toEqual(['429', 'ok']);
  });

  test('configure switches it on, and other changes leave a limit alone', async () => {
    const { circuit, run, events } = await against({ quota: 20 }, { adaptive: false });
    circuit.configure({ adaptive: true });
    await run(50, 2);
    circuit.configure({ critical: true });
    expect(limitEvents(events)).toMatchObject([{ type: 'limited' }]);
  });
});
