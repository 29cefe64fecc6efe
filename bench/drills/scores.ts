import { mean } from '../report.js';
import type { Setting } from '../settings.js';
import { GIVEN } from './given.js';
import { HELD_OUT } from './held-out.js';
import { type Contestant, play } from './play.js';
import { type Score, score } from './traffic.js';
import type { Drill } from './world.js';

export const SETS: Record<'given' | 'held-out', Record<string, Drill>> = {
  given: GIVEN,
  'held-out': HELD_OUT,
};

export const meanOf = (scores: readonly Score[]): Score => ({
  regret: mean(scores.map(({ regret }) => regret)),
  served: mean(scores.map(({ served }) => served)),
});

/** The mean over the seeds. */
export async function scoreOf(
  drill: Drill,
  contestant: Contestant,
  seeds: readonly number[],
  setting: Setting,
): Promise<Score> {
  const runs: Score[] = [];
  for (const seed of seeds) runs.push(score(await play(drill, contestant, seed, setting)));
  return meanOf(runs);
}
