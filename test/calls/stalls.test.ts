import { describe, expect, test, vi } from 'vitest';
import { boot, tick, useFakeTime } from '../support/app.js';
import { begin, never, outcomeOf, sleep, succeed } from '../support/calls.js';
import { totalsOf } from '../support/services.js';

/** An app on real timeouts, whose clock and intervals move only when the test says so. */
async function appWithLoop(dep = {}) {
  let now = 1000;
  const intervals = new Set<() => void>();
  vi.spyOn(performance, 'now').mockImplementation(() => now);
  vi.spyOn(globalThis, 'setInterval').mockImplementation((step): any => {
    intervals.add(step);
    const timer = { unref: () => timer, close: () => intervals.delete(step) };
    return timer;
  });
  const loop = {
    intervals,
    stand: (ms) => (now += ms),
    turn(ms) {
      now += ms;
      for (const step of intervals) step();
    },
    run(ms) {
      for (let left = ms; left > 0; left -= 50) loop.turn(50);
    },
  };
  const { registry, app } = await boot({ circuits: { dep, other: {} } });
  return { loop, registry, app, circuit: registry.get('dep') };
}

/** Starts calls whose `slowCallDuration` brackets `ms`, and checks at their end that they took it. */
function expectToTake(registry, ms) {
  const circuits = [ms - 1, ms].map((slowCallDuration, index) => {
    const circuit = registry.get(index ? 'other' : 'dep');
    circuit.configure({ slowCallDuration });
    return circuit;
  });
  const calls = circuits.map((circuit) => begin(circuit));
  return async () => {
    for (const call of calls) await call.succeed();
    expect(circuits.map((circuit) => circuit.snapshot().window.slow)).toEqual([1, 0]);
  };
}

describe("a call's time, where the loop turns every 50 ms", () => {
  const nothing = () => {};
  const stalls = (count) => (loop) => Array.from({ length: count }, () => loop.turn(150));

  test.each([
    ['is whole on a loop that runs', nothing, (loop) => loop.run(500), 500],
    ['is whole when a turn is 99 ms late', nothing, (loop) => loop.turn(149), 149],
    ['leaves out a turn that is 100 ms late', nothing, (loop) => loop.turn(150), 50],
    ['leaves out a stall that is not over', nothing, (loop) => loop.stand(400), 50],
    ['leaves out every stall', nothing, (loop) => [stalls(3)(loop), loop.run(100)], 250],
    ['leaves out the last 100 stalls only', nothing, stalls(102), 102 * 50 + 200],
    ['has nothing to do with earlier stalls', stalls(2), (loop) => loop.run(100), 100],
    [
      'is whole long after one',
      (loop) => [loop.turn(300), loop.run(200)],
      (loop) => loop.run(100),
      100,
    ],
    [
      'loses only its own part of one',
      (loop) => loop.stand(300),
      (loop) => [loop.turn(200), loop.run(100)],
      100,
    ],
  ])('%s', async (_, before, during, ms) => {
    const { loop, registry } = await appWithLoop();
    before(loop);
    const end = expectToTake(registry, ms);
    during(loop);
    await end();
  });

  test('is whole once the app has shut down, which ends the watch', async () => {
    const { loop, registry, app } = await appWithLoop();
    const end = expectToTake(registry, 500);
    expect(loop.intervals.size).toBe(1);
    await app.close();
    expect(loop.intervals.size).toBe(0);
    loop.stand(500);
    await end();
  });

  test('is whole under fake timers that came after the boot', async () => {
    const { loop, registry } = await appWithLoop();
    loop.turn(5000);
    useFakeTime();
    const end = expectToTake(registry, 500);
    await tick(500);
    await end();
  });
});

test.each([
  [100, { failures: 1 }],
  [101, { ignored: 1 }],
])("a client's timeout after 100 ms awake and %d ms of stall counts as %j", async (ms, totals) => {
  const { loop, circuit } = await appWithLoop({ timeout: '1h' });
  const call = begin(circuit);
  loop.run(50);
  loop.turn(50 + ms);
  await call.fail(new DOMException('late', 'TimeoutError'));
  expect(totalsOf(circuit)).toMatchObject(totals);
});

describe('on real timers, a timeout', () => {
  test('gives way to an answer that was waiting as it fell due', async () => {
    const { circuit } = await appWithLoop({ timeout: 1 });
    expect(await circuit.execute(() => sleep(1, 'just in time'))).toBe('just in time');
    await sleep(5);
    expect(totalsOf(circuit)).toMatchObject({ successes: 1, timeouts: 0 });
  });

  test('that runs late waits for longer, but not for all the time that was lost', async () => {
    const { loop, circuit } = await appWithLoop({ timeout: 1 });
    const calls = [() => sleep(10, 'read late'), never].map((work) =>
      outcomeOf(circuit.execute(work)),
    );
    loop.stand(3_600_000);
    expect(await Promise.all(calls)).toMatchObject(['read late', { code: 'TIMEOUT' }]);
  });

  test('is cleared by the end of the tick in which its call ends', async () => {
    const { circuit } = await appWithLoop({ timeout: '1h' });
    const cleared = vi.spyOn(globalThis, 'clearTimeout');
    for (const round of [1, 2]) {
      await succeed(circuit, 3);
      await new Promise((resolve) => setImmediate(resolve));
      expect(cleared).toHaveBeenCalledTimes(3 * round);
    }
  });
});
