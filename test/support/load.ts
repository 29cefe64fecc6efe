import { dependency } from '../../bench/drills/dependency.js';
import { seeded, worldOf } from '../../bench/drills/world.js';
import { tick } from './app.js';
import { outcomeOf } from './calls.js';

export const httpError = (status, headers = {}) =>
  Object.assign(new Error(`HTTP ${status}`), { status, headers });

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

/** Makes calls at an even rate, and counts how those end that do so meanwhile. */
export async function load(call, perSecond, seconds) {
  const counts: Record<string, number> = {};
  let counting = true;
  for (let i = 0; i < perSecond * seconds; i++) {
    void outcomeOf(call()).then((outcome) => {
      const name = outcome.code ?? outcome.status ?? outcome;
      if (counting) counts[name] = (counts[name] ?? 0) + 1;
    });
    await tick(1000 / perSecond);
  }
  counting = false;
  return counts;
}
