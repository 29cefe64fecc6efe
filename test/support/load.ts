import { dependency } from '../../bench/drills/dependency.js';
import { seeded, worldOf } from '../../bench/drills/world.js';
import { tick } from './app.js';
import { outcomeOf } from './calls.js';

export const httpError = (status, headers = {}) =>
  Object.assign(new Error(`HTTP ${status}`), { status, headers });

/** A failure that a rule knows. A plain `Error` is only weak evidence to an adaptive circuit. */
export const unavailable = httpError(503);

/** The drills' dependency in fake time. Its fields may be changed while it runs. */
export function server(fields = {}) {
  const state = {
    serviceMs: 20,
    workers: Infinity,
    quota: Infinity,
    queue: Infinity,
    fails: false,
    hangs: false,
    calls: 0,
    ...fields,
  };
  const courses = { workers: () => state.workers, quota: () => state.quota, queue: state.queue };
  const world = worldOf({ world: () => courses } as any, seeded(1));
  const send = dependency(world, {
    now: () => performance.now(),
    after: (ms, run) => setTimeout(run, ms),
  });
  const work = () =>
    new Promise((resolve, reject) => {
      state.calls++;
      send({ ...state }, (status) => (status === 200 ? resolve('ok') : reject(httpError(status))));
    });
  return Object.assign(state, { work });
}

/** Gaps as those between requests from many users. They are 1 on average. */
export function unevenGaps(seed = 1) {
  const random = seeded(seed);
  return () => -Math.log(1 - random());
}

/** Makes calls, evenly unless given `gaps`, and counts how those end that do so meanwhile. */
export async function load(call, perSecond, seconds, gaps = () => 1) {
  const counts: Record<string, number> = {};
  let counting = true;
  for (let passed = 0, gap = 0; passed < perSecond * seconds; passed += gap) {
    void outcomeOf(call()).then((outcome) => {
      const name = outcome.code ?? outcome.status ?? outcome;
      if (counting) counts[name] = (counts[name] ?? 0) + 1;
    });
    gap = gaps();
    await tick((gap * 1000) / perSecond);
  }
  counting = false;
  return counts;
}
