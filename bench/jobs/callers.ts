// Callers as Node apps write them: Promise.all, pools of workers, slices and cron jobs.
import type { Random } from '../drills/world.js';
import type { Caller, Fault, How, Job } from './workload.js';

export const sleep = (ms: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, Math.round(ms)));

const times = (count: number, start: (i: number) => Promise<unknown>): Promise<unknown> =>
  Promise.all(Array.from({ length: count }, (_, i) => start(i)));

export const all =
  (items: number, ms?: number): Caller =>
  ({ call }) =>
    times(items, () => call({ ms }));

/** Works through the items in order, with `size` of them in hand at once. */
export const each =
  (items: number, size: number, howOf: (item: number) => How): Caller =>
  ({ call }) => {
    let next = 0;
    return times(Math.min(size, items), async () => {
      while (next < items) await call(howOf(next++));
    });
  };

export const pool = (items: number, size: number, ms?: number): Caller =>
  each(items, size, () => ({ ms }));

/** A `Promise.all` for each slice, with a rest before the next. */
export const slices =
  (items: number, size: number, restMs: number): Caller =>
  async (tools) => {
    for (let left = items; left > 0; left -= size) {
      if (left < items && restMs > 0) await sleep(restMs);
      await all(Math.min(size, left))(tools);
    }
  };

export const pause =
  (seconds: number): Caller =>
  () =>
    sleep(seconds * 1000);

export const inTurn =
  (...callers: Caller[]): Caller =>
  async (tools) => {
    for (const caller of callers) await caller(tools);
  };

export const together =
  (...callers: Caller[]): Caller =>
  (tools) =>
    Promise.all(callers.map((caller) => caller(tools)));

/** Ends when `main` does, whatever `other` has left to do. */
export const beside =
  (other: Caller, main: Caller): Caller =>
  (tools) => {
    void other(tools);
    return main(tools);
  };

/** Starts a run every so many seconds, whether or not the last has ended. */
export const every =
  (seconds: number, runs: number, callerOf: (run: number) => Caller): Caller =>
  (tools) =>
    times(runs, (run) => sleep(run * seconds * 1000).then(() => callerOf(run)(tools)));

/** Starts a caller at random times, `rate` times a second. */
export const atRandom =
  (rate: number, seconds: number, caller: Caller): Caller =>
  async (tools) => {
    const startedAt = performance.now();
    const gap = (): number => -Math.log(1 - tools.random()) / rate;
    const runs: Promise<unknown>[] = [];
    for (let t = gap(); t < seconds; t += gap()) {
      const early = startedAt + t * 1000 - performance.now();
      if (early >= 1) await sleep(early);
      runs.push(caller(tools));
    }
    await Promise.all(runs);
  };

export const arrivals = (rate: number, seconds: number, msOf: (random: Random) => number): Caller =>
  atRandom(rate, seconds, ({ call, random }) => call({ ms: msOf(random) }));

/** Users' requests, which cannot wait. */
export const requests = (rate: number, seconds: number, how?: How): Caller =>
  atRandom(rate, seconds, ({ call }) => call({ ...how, live: true }));

/** Requests of which a share meets a fault of its own. */
export const requestsWith = (rate: number, seconds: number, share: number, fault: Fault): Caller =>
  together(requests(rate * (1 - share), seconds), requests(rate * share, seconds, { fault }));

/** Requests that come at the same moment. */
export const burst = (size: number, how?: How): Caller =>
  each(size, size, () => ({ ...how, live: true }));

/** A job's caller, with its live calls for the first `liveSeconds`. */
export function callerOf({ items, size, restMs, liveRate }: Job, liveSeconds: number): Caller {
  const work = restMs === undefined ? pool(items, size) : slices(items, size, restMs);
  return liveRate === 0 ? work : together(work, requests(liveRate, liveSeconds));
}
