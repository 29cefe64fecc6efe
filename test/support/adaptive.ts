// Adaptive circuits in fake time, under a steady load or with calls that the test answers itself.
import { expect } from 'vitest';
import { tick } from './app.js';
import { begin, circuitWith, fail, outcomeOf, sleep } from './calls.js';
import { load, server, unavailable, unevenGaps } from './load.js';

/** For figures that tuning may move: the bounds say what a user needs, and not what the rule gives. */
export function expectWithin(value, least, most) {
  expect(value).toBeGreaterThanOrEqual(least);
  expect(value).toBeLessThanOrEqual(most);
}

export const limitEvents = (events) => events.filter(({ type }) => type.endsWith('limited'));

/** Leaves a circuit closed whatever fails, so that its limits can be seen alone. */
export const NEVER_OPENS = { failureThreshold: 10_000 };

/** How many failures in a row it takes to open the circuit, up to 1,000. */
export async function failuresToOpen(circuit, error: unknown = unavailable) {
  let count = 0;
  for (; circuit.state === 'closed' && count < 1000; count++) await fail(circuit, 1, error);
  return count;
}

export async function adaptiveCircuit(options = {}) {
  const made = await circuitWith({ adaptive: true, ...options });
  const { circuit } = made;

  /** Offers calls together, and returns those that were let through. */
  const send = (count = 1, call?) =>
    Array.from({ length: count }, () => begin(circuit, call)).filter(({ started }) => started);

  /** Makes a call every `gap` ms, which ends at once: `.` succeeds, and `x` fails with `error`. */
  async function play(pattern, gap, error?) {
    let outcome;
    for (const mark of pattern) {
      await tick(gap);
      const work = () => (mark === 'x' ? Promise.reject(error) : 'ok');
      outcome = await outcomeOf(circuit.execute(work));
    }
    return outcome;
  }

  /** Makes calls one after the other, which each succeed after `ms`. */
  async function succeedAfter(ms, times = 1) {
    for (let i = 0; i < times; i++) {
      await Promise.all([circuit.execute(() => sleep(ms)), tick(ms)]);
    }
  }

  return { ...made, send, play, succeedAfter, limit: () => circuit.snapshot().limit };
}

/** A circuit in front of a simulated server. `run` offers it so many calls a second, for a while. */
export async function against(fields, options = {}) {
  const made = await adaptiveCircuit({ timeout: '1s', ...options });
  const dep = server(fields);
  const run = (perSecond, seconds, call?) =>
    load(() => made.circuit.execute(dep.work, call), perSecond, seconds);
  const gaps = unevenGaps();
  const runUnevenly = (perSecond, seconds) =>
    load(() => made.circuit.execute(dep.work), perSecond, seconds, gaps);
  return { ...made, dep, run, runUnevenly };
}

/** Twice what the dependency can take, until the limit has settled. */
export async function overloaded(options = {}) {
  const made = await against({ workers: 2, serviceMs: 100 }, options);
  await made.run(40, 4);
  return made;
}

/** Sends live calls at well over a quota, until the circuit has just learned a limit on their rate. */
export async function throttle(circuit, quota = 20) {
  const { work } = server({ quota, serviceMs: 1 });
  const gaps = unevenGaps();
  for (let i = 0; i < 2000 && !circuit.snapshot().limit; i++) {
    await tick((gaps() * 400) / quota);
    void outcomeOf(circuit.execute(work));
    await tick(1);
  }
  expect(circuit.snapshot().limit).toHaveProperty('rate');
}
