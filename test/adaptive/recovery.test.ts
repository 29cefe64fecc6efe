import { describe, expect, test } from 'vitest';
import { adaptiveCircuit, against, expectWithin, limitEvents } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, fail, never, succeed } from '../support/calls.js';

async function closeAgain(circuit) {
  await tick(circuit.snapshot().retryAfterMs);
  await succeed(circuit, 3);
  expect(circuit.state).toBe('closed');
}

async function recovered(options = {}) {
  const made = await adaptiveCircuit(options);
  await fail(made.circuit, 4);
  await closeAgain(made.circuit);
  return made;
}

describe('after a closing', () => {
  test.each([false, '1s'])(
    'with timeout: %s, calls start small and grow, and only a limit that refuses is told',
    async (timeout) => {
      const { circuit, events, send } = await recovered({ timeout });
      expect(circuit.snapshot()).not.toHaveProperty('limit');
      const sizes: number[] = [];
      while (sizes.at(-1) !== 20 && sizes.length < 10) {
        const started = send(20);
        sizes.push(started.length);
        await tick(50);
        for (const call of started) await call.succeed();
      }
      expectWithin(sizes[0], 2, 4);
      expect(sizes).toEqual(sizes.toSorted((a, b) => a - b));
      expect(sizes.at(-1)).toBe(20);
      expect(limitEvents(events)).toMatchObject([
        {
          trigger: 'recovery',
          reason: 'the dependency has just come back',
          limit: { concurrency: sizes[0] },
        },
      ]);
    },
  );

  test.each([10, 30])('the %d calls in flight that succeeded before pass', async (inFlight) => {
    const { circuit, run, send } = await against({ serviceMs: 200 });
    await run(5 * inFlight, 1);
    await tick(200);
    circuit.trip();
    await closeAgain(circuit);
    expectWithin(send(100).length / inFlight, 1, 2);
  });

  test('a dependency that comes back weak is not knocked over again', async () => {
    const { dep, run, events } = await against({ workers: 10, serviceMs: 100 });
    await run(50, 2);
    dep.fails = true;
    await run(50, 2);
    Object.assign(dep, { fails: false, workers: 2 });
    await run(50, 4);
    events.length = 0;
    expectWithin((await run(50, 5)).ok, 80, 100);
    expect(events.filter(({ type }) => type === 'opened' || type === 'timeout')).toEqual([]);
  });

  test('calls that time out lower the limit, though never to nothing', async () => {
    const { circuit, send, limit } = await adaptiveCircuit({ timeout: 100, failureThreshold: 999 });
    await succeed(circuit);
    circuit.trip();
    await closeAgain(circuit);
    const first = send(10).length;
    for (let round = 0; round < 30; round++) await tick(100).then(() => send(10));
    expectWithin(limit().concurrency / first, 0.01, 0.5);
  });

  test('calls that never end do not keep their places, and a waiter finds out', async () => {
    const { circuit, send } = await recovered();
    send(20);
    const waiter = begin(circuit, { maxWait: '1m' });
    await tick(5000);
    expect(waiter.started).toBe(false);
    await tick(1000);
    expect(waiter.started).toBe(true);
  });

  test('calls that may still end within their timeout keep their places', async () => {
    const { send } = await recovered({ timeout: '1m' });
    send(20);
    for (let second = 0; second < 20; second++) {
      await tick(1000);
      expect(send()).toHaveLength(0);
    }
  });

  test("a nested call shares its caller's place", async () => {
    const { circuit } = await recovered();
    void circuit.execute(never);
    expect(await circuit.execute(() => circuit.execute(() => 'inner'))).toBe('inner');
  });

  test('a call that is nested in another circuit has no place to share', async () => {
    const { circuit, send } = await recovered({ timeout: '1s' });
    send(20);
    const inner = await circuit.forKey('other').execute(() => succeed(circuit));
    expect(inner.code).toBe('THROTTLED');
  });
});
