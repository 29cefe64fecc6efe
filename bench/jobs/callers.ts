// Callers as Node apps write them: Promise.all, pools of workers, slices and cron jobs.
import type { Caller, Job } from './workload.js';

const sleep = (ms: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, Math.round(ms)));

const times = (count: number, start: (i: number) => Promise<unknown>): Promise<unknown> =>
  Promise.all(Array.from({ length: count }, (_, i) => start(i)));

export const all =
  (items: number, ms?: number): Caller =>
  ({ call }) =>
    times(items, () => call({ ms }));

export const pool =
  (items: number, size: number, ms?: number): Caller =>
  ({ call }) => {
    let left = items;
    return times(Math.min(size, items), async () => {
      while (left-- > 0) await call({ ms });
    });
  };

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

/** Starts a run every so many seconds, whether or not the last has ended. */
export const every =
  (seconds: number, runs: number, callerOf: (run: number) => Caller): Caller =>
  (tools) =>
    times(runs, (run) => sleep(run * seconds * 1000).then(() => callerOf(run)(tools)));

/** Calls that arrive at random, as users' requests do. */
const live =
  (rate: number, seconds: number): Caller =>
  async ({ call, random }) => {
    const gap = (): number => -Math.log(1 - random()) / rate;
    const calls: Promise<void>[] = [];
    for (let t = gap(); t < seconds; t += gap()) {
      const early = t * 1000 - performance.now();
      if (early >= 1) await sleep(early);
      calls.push(call({ live: true }));
    }
    await Promise.all(calls);
  };

/** A job's caller, with its live calls for the first `liveSeconds`. */
export function callerOf({ items, size, restMs, liveRate }: Job, liveSeconds: number): Caller {
  const work = restMs === undefined ? pool(items, size) : slices(items, size, restMs);
  if (liveRate === 0) return work;
  return (tools) => Promise.all([work(tools), live(liveRate, liveSeconds)(tools)]);
}
