// The same app without the library: requests go straight out, and a job goes through a pool of 10
// that retries with exponential backoff, and obeys `Retry-After`.
import type { Protect } from '../drills/play.js';
import { sleep } from './callers.js';
import { overTimeout } from './contestants.js';
import { type Guard, play, type Tally } from './play.js';
import { ATTEMPTS, type Batch, type Scenario, type Workload } from './workload.js';

export const POOL_SIZE = 10;
const FIRST_DELAY_MS = 200;
const LONGEST_DELAY_MS = 10_000;

function slots(): <T>(task: () => Promise<T>) => Promise<T> {
  const waiting: (() => void)[] = [];
  let woken = 0;
  let free = POOL_SIZE;
  return async (task) => {
    if (free > 0) free--;
    else await new Promise<void>((wake) => waiting.push(wake));
    try {
      return await task();
    } finally {
      if (woken < waiting.length) waiting[woken++]!();
      else free++;
    }
  };
}

async function retrying(attempts: number, attempt: () => Promise<unknown>): Promise<unknown> {
  for (let made = 1; ; made++) {
    try {
      return await attempt();
    } catch (error) {
      if (made >= attempts) throw error;
      const { headers } = error as { headers?: Record<string, string> };
      const backoffMs = Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** (made - 1));
      await sleep(Math.max(backoffMs, 1000 * Number(headers?.['retry-after'] ?? 0)));
    }
  }
}

/**
 * Its time is a yardstick, so it has two advantages over a real pool. A doomed item gives up its
 * slot between its attempts, or the time would mostly measure their delays. And a good item never
 * runs out of attempts, or a pool that lost most of the job would seem quick.
 */
export function plainPool(timed: Protect): Guard {
  const inSlot = slots();
  return (work, doomed) =>
    doomed
      ? retrying(ATTEMPTS, () => inSlot(() => timed(work)))
      : inSlot(() => retrying(Infinity, () => timed(work)));
}

export const control = overTimeout((timed) => ({ patient: plainPool(timed) }));

const runs = new WeakMap<Workload, Map<string, Tally>>();

/** Plays `played`, which is `workload` in some setting, once for each seed and timeout. */
export async function controlRun(
  workload: Workload,
  played: Batch | Scenario,
  seed: number,
): Promise<Tally> {
  const known = runs.get(workload) ?? new Map<string, Tally>();
  const key = `${seed} ${played.timeoutMs}`;
  const tally = known.get(key) ?? (await play(played, played.caller, control, seed));
  runs.set(workload, known.set(key, tally));
  return tally;
}
