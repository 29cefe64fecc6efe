import { type Check, worst } from '../checks.js';
import { mean } from '../report.js';
import type { Setting } from '../settings.js';
import { callerOf } from './callers.js';
import { controlRun } from './control.js';
import { checksAgainst, figuresOf, needsControl, targetBeside } from './figures.js';
import type { Least } from './least.js';
import { type Contestant, play, type Tally } from './play.js';
import {
  type Batch,
  inSetting,
  isBatch,
  isJob,
  type Job,
  type Scenario,
  type Workload,
} from './workload.js';

/** A workload with the seeds that it is played on. */
export interface Trial {
  readonly name: string;
  /** What it is counted under in a summary. */
  readonly shape: string;
  readonly workload: Workload;
  readonly seeds: readonly number[];
  readonly leastOf: (job: Job, seed: number) => Least;
}

/** Means over a trial's seeds. A batch has only the first. */
export interface Score {
  /** Per 100 calls. In a batch, beyond those that are lost with a timeout alone. */
  readonly lost: number;
  /** As a multiple of the least time, or in a scenario of the control's. */
  readonly time?: number;
  readonly leastSeconds?: number;
  /** Attempts per 100 items that served none. */
  readonly wasted?: number;
  readonly unavoidable?: number;
  /** The percentage of live calls that were served. */
  readonly live?: number;
  /** A scenario's figures, each from its worst seed. */
  readonly checks?: readonly Check[];
}

export type Scorer = (contestant: Contestant) => Promise<Score>;

const per100 = (count: number, { calls }: Tally): number => (100 * count) / calls;

function batchScorer(batch: Batch, { seeds, workload }: Trial): Scorer {
  return async (contestant) => {
    const lost: number[] = [];
    for (const seed of seeds) {
      const run = await play(batch, batch.caller, contestant, seed);
      const baseline = run.served === run.calls ? run : await controlRun(workload, batch, seed);
      lost.push(per100(baseline.served - run.served, baseline));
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

function scenarioScorer(scenario: Scenario, { seeds, workload }: Trial): Scorer {
  return async (contestant) => {
    const scores: Score[] = [];
    for (const seed of seeds) {
      const run = await play(scenario, scenario.caller, contestant, seed);
      const control = needsControl(scenario, run)
        ? await controlRun(workload, scenario, seed)
        : undefined;
      const figures = figuresOf(scenario, run, control);
      const hasJob = run.calls > 0;
      scores.push({
        lost: hasJob ? per100(figures.lost, run) : 0,
        time: hasJob && control ? run.servedSeconds / control.servedSeconds : undefined,
        wasted: hasJob ? figures.wasted : undefined,
        live: run.liveCalls > 0 ? figures.served : undefined,
        checks: checksAgainst(scenario.target ?? targetBeside(scenario, run, control), figures),
      });
    }
    const meanOf = (name: 'lost' | 'time' | 'wasted' | 'live'): number | undefined =>
      scores[0]![name] === undefined ? undefined : mean(scores.map((score) => score[name]!));
    return {
      lost: meanOf('lost')!,
      time: meanOf('time'),
      wasted: meanOf('wasted'),
      live: meanOf('live'),
      checks: scores[0]!.checks!.map((_, i) => worst(scores.map(({ checks }) => checks![i]!))),
    };
  };
}

/** Returns a function that plays the trial to a contestant. */
export function scorerOf(trial: Trial, setting: Setting = 'ours'): Scorer {
  const workload = inSetting(trial.workload, setting);
  if (isBatch(workload)) return batchScorer(workload, trial);
  return isJob(workload) ? jobScorer(workload, trial) : scenarioScorer(workload, trial);
}
