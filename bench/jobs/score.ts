import { mean } from '../report.js';
import { callerOf } from './callers.js';
import { timeoutAlone } from './contestants.js';
import type { Least } from './least.js';
import { type Contestant, play, type Tally } from './play.js';
import type { Batch, Job, Workload } from './workload.js';

/** A workload with the seeds that it is played on. */
export interface Trial {
  readonly name: string;
  /** What it is counted under in a summary. */
  readonly shape: string;
  readonly workload: Workload;
  readonly seeds: readonly number[];
  readonly leastOf: (job: Job, seed: number) => Least;
}

/** Means over a trial's seeds. A harmless batch has only the first. */
export interface Score {
  /** Per 100 calls. In a harmless batch, beyond those that are lost with a timeout alone. */
  readonly lost: number;
  /** As a multiple of the least time. */
  readonly time?: number;
  readonly leastSeconds?: number;
  /** Attempts per 100 items that served none. */
  readonly wasted?: number;
  readonly unavoidable?: number;
  /** The percentage of live calls that were served. */
  readonly live?: number;
}

export type Scorer = (contestant: Contestant) => Promise<Score>;

const per100 = (count: number, { calls }: Tally): number => (100 * count) / calls;

function batchScorer(batch: Batch, { seeds }: Trial): Scorer {
  const baselines = new Map<number, Tally>();
  return async (contestant) => {
    const lost: number[] = [];
    for (const seed of seeds) {
      const baseline = baselines.get(seed) ?? (await play(batch, batch.caller, timeoutAlone, seed));
      baselines.set(seed, baseline);
      const { served } = await play(batch, batch.caller, contestant, seed);
      lost.push(per100(baseline.served - served, baseline));
    }
    return { lost: mean(lost) };
  };
}

function jobScorer(job: Job, { seeds, leastOf }: Trial): Scorer {
  const leasts = seeds.map((seed) => leastOf(job, seed));
  return async (contestant) => {
    const runs: [Tally, Least][] = [];
    for (const [i, least] of leasts.entries()) {
      runs.push([await play(job, callerOf(job, least.seconds), contestant, seeds[i]!), least]);
    }
    const meanOf = (figure: (run: Tally, least: Least) => number): number =>
      mean(runs.map(([run, least]) => figure(run, least)));
    return {
      lost: meanOf((run) => per100(run.calls - run.served, run)),
      time: meanOf((run, least) => run.seconds / least.seconds),
      leastSeconds: meanOf((_, least) => least.seconds),
      wasted: meanOf((run) => per100(run.attempts - run.served, run)),
      unavoidable: meanOf((run, least) => per100(least.failures, run)),
      live: job.liveRate ? meanOf((run) => (100 * run.liveServed) / run.liveCalls) : undefined,
    };
  };
}

/** Returns a function that plays the trial to a contestant. */
export function scorerOf(trial: Trial): Scorer {
  const { workload } = trial;
  return workload.group === 'harmless' ? batchScorer(workload, trial) : jobScorer(workload, trial);
}
