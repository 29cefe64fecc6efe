import { adaptive, defaultRules, timeoutAlone } from './contestants.js';
import { cockatielBreaker, DELAYS_MS, limitsFor, type Peer, PEERS, type Setting } from './peers.js';
import type { Contestant } from './play.js';
import type { Score, Scorer } from './score.js';
import { missesOf } from './targets.js';
import type { Job, Workload } from './workload.js';

/** A column of the results. */
export type Entry = (scorer: Scorer) => Promise<Score>;

export const OURS = /^(adaptive|our defaults)$/;

const fixed =
  (contestant: Contestant): Entry =>
  (scorer) =>
    scorer(contestant);

/** Tries each limit, and then each delay with the best of those. Lost items weigh most. */
const tuned =
  (peer: Peer, job: Job): Entry =>
  async (scorer) => {
    const misses = (score: Score): number => missesOf(job.group, score).length;
    const tried: { setting: Setting; score: Score }[] = [];
    async function tryAll(settings: Setting[]): Promise<void> {
      for (const setting of settings)
        tried.push({ setting, score: await scorer(peer.with(setting)) });
      tried.sort(
        ({ score: a }, { score: b }) =>
          a.lost - b.lost || misses(a) - misses(b) || a.time! - b.time!,
      );
    }
    const [first, ...others] = DELAYS_MS;
    await tryAll(limitsFor(job).map((limit) => ({ ...limit, delayMs: first })));
    const { setting, score } = tried[0]!;
    if (score.wasted! > 0) await tryAll(others.map((delayMs) => ({ ...setting, delayMs })));
    if (misses(tried[0]!.score) > 0) await tryAll([peer.common]);
    return tried[0]!.score;
  };

/** Who plays a workload, by name. */
export function entriesFor(workload: Workload): Record<string, Entry> {
  if (workload.group === 'harmless') {
    return {
      adaptive: fixed(adaptive),
      // The default rules are meant to stay open after an outage until a probe has succeeded.
      ...(workload.incident ? {} : { 'our defaults': fixed(defaultRules) }),
      "cockatiel's breaker": fixed(cockatielBreaker),
    };
  }
  const entries: Record<string, Entry> = {
    adaptive: fixed(adaptive),
    'no library': fixed(timeoutAlone),
  };
  for (const [name, peer] of Object.entries(PEERS)) {
    entries[`${name}, common`] = fixed(peer.with(peer.common));
    entries[`${name}, best`] = tuned(peer, workload);
  }
  return entries;
}
