import { mean } from '../report.js';
import type { Drill, Random, World } from './world.js';

export interface Call {
  /** In milliseconds. */
  readonly at: number;
  readonly instance: number;
  readonly hangs: boolean;
  readonly fails: boolean;
  readonly serviceMs: number;
  /** What a client that knows the failure rate and the capacity scores with it. */
  readonly best: number;
  /** 1 if served, -1 if sent in vain, 0 if refused. */
  got: number;
}

/** Per 100 calls. */
export interface Score {
  readonly regret: number;
  readonly served: number;
}

/** Every call of one run. Its luck is drawn beforehand, so all contestants meet the same calls. */
export function traffic({ seconds }: Drill, world: World, random: Random): Call[] {
  const calls: Call[] = [];
  const gap = (): number => (-Math.log(1 - random()) * world.batch) / world.maxRate;
  let quarter = -1;
  let meanMs = 0;
  let tooSlow = 0;

  for (let t = gap(); t < seconds; t += gap()) {
    if (random() * world.maxRate > world.rate(t)) continue;
    if (Math.floor(t * 4) !== quarter) {
      quarter = Math.floor(t * 4);
      const sample = Array.from({ length: 64 }, () => world.serviceMs(t));
      meanMs = mean(sample);
      tooSlow = mean(sample.map((ms) => Number(ms >= world.timeoutMs)));
    }
    const chance = (1 - world.failure(t)) * (1 - world.hang(t)) * (1 - tooSlow);
    const capacity = Math.min(world.quota(t), (1000 * world.workers(t)) / meanMs);
    const share = chance > 0.5 ? Math.min(1, capacity / world.rate(t)) : 0;
    const instance = Math.floor(random() * world.instances);
    for (let i = 0; i < world.batch; i++) {
      const hangs = random() < world.hang(t);
      const fails = random() < world.failure(t);
      const serviceMs = world.serviceMs(t);
      const best = hangs || fails || serviceMs >= world.timeoutMs ? -share : share;
      calls.push({ at: t * 1000, instance, hangs, fails, serviceMs, best, got: 0 });
    }
  }
  return calls;
}

export const score = (calls: readonly Call[]): Score => ({
  regret: Math.max(0, 100 * mean(calls.map(({ best, got }) => best - got))),
  served: 100 * mean(calls.map(({ got }) => Number(got === 1))),
});
