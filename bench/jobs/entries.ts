import type { Setting } from '../settings.js';
import { adaptive, classic, timeoutAlone } from './contestants.js';
import { control } from './control.js';
import {
  cockatielBreaker,
  DELAYS_MS,
  limitsFor,
  opossum,
  type Peer,
  PEERS,
  type Tuning,
} from './peers.js';
import type { Contestant } from './play.js';
import type { Score, Scorer } from './score.js';
import { missesOf } from './targets.js';
import { isBatch, isJob, type Job, type Workload } from './workload.js';

/** A column of the results. */
export type Entry = (scorer: Scorer) => Promise<Score>;

export const OURS = /^(adaptive|classic)$/;

const fixed =
  (contestant: Contestant): Entry =>
  (scorer) =>
    scorer(contestant);

/** Tries each limit, and then each delay with the best of those. Lost items weigh most. */
const tuned =
  (peer: Peer, job: Job): Entry =>
  async (scorer) => {
    const misses = (score: Score): number => missesOf(job.group, score).length;
    const tried: { tuning: Tuning; score: Score }[] = [];
    async function tryAll(tunings: Tuning[]): Promise<void> {
      for (const tuning of tunings) tried.push({ tuning, score: await scorer(peer.with(tuning)) });
      tried.sort(
        ({ score: a }, { score: b }) =>
          a.lost - b.lost || misses(a) - misses(b) || a.time! - b.time!,
      );
    }
    const [first, ...others] = DELAYS_MS;
    await tryAll(limitsFor(job).map((limit) => ({ ...limit, delayMs: first })));
    const { tuning, score } = tried[0]!;
    if (score.wasted! > 0) await tryAll(others.map((delayMs) => ({ ...tuning, delayMs })));
    if (misses(tried[0]!.score) > 0) await tryAll([peer.common]);
    return tried[0]!.score;
  };

/** Who plays a workload, by name. A peer is tuned only where it is told the timeout too. */
export function entriesFor(workload: Workload, setting: Setting): Record<string, Entry> {
  const breakers = { "cockatiel's breaker": fixed(cockatielBreaker), opossum: fixed(opossum) };
  if (isBatch(workload)) {
    return {
      adaptive: fixed(adaptive),
      // The classic rules are meant to stay open after an outage until a probe has succeeded.
      ...(workload.incident ? {} : { classic: fixed(classic) }),
      ...breakers,
    };
  }
  if (!isJob(workload)) return { adaptive: fixed(adaptive), control: fixed(control), ...breakers };
  const entries: Record<string, Entry> = {
    adaptive: fixed(adaptive),
    'no library': fixed(timeoutAlone),
  };
  for (const [name, peer] of Object.entries(PEERS)) {
    entries[`${name}, common`] = fixed(peer.with(peer.common));
    if (setting === 'ours') entries[`${name}, best`] = tuned(peer, workload);
  }
  return entries;
}
