// Turns each row of the bounds into tasks that any thread can run, and their results into checks.
import { DRILL_BOUNDS, type DrillBounds, WORKLOAD_BOUNDS, type WorkloadBounds } from '../bounds.js';
import { atLeast, atMost, type Check, worst } from '../checks.js';
import { CONTESTANTS } from '../drills/contestants.js';
import { meanOf, scoreOf, SETS } from '../drills/scores.js';
import type { Score } from '../drills/traffic.js';
import { seedsOf } from '../drills/world.js';
import { adaptive } from '../jobs/contestants.js';
import { scorerOf } from '../jobs/score.js';
import { missesOf } from '../jobs/targets.js';
import { generatedTrial, givenTrials, type Purpose, seedsFor } from '../jobs/trials.js';
import { isJob } from '../jobs/workload.js';
import type { Setting } from '../settings.js';

export interface Choice {
  /** A pattern for the titles of the verdicts. */
  readonly only: string;
  readonly purpose: Purpose;
  /** How many workloads of each generated kind. */
  readonly generated: number;
}

export interface Verdict {
  readonly title: string;
  readonly checks: readonly Check[];
  /** A line for each workload that missed a target. */
  readonly misses: readonly string[];
}

export interface Section<Result = unknown> {
  readonly tasks: readonly (() => Promise<Result>)[];
  judge(results: readonly Result[]): Verdict[];
}

const GIVEN_SEEDS = [1, 2, 3];

function drillSection(bounds: DrillBounds, { only }: Choice): Section<Score & { harm: number }>[] {
  const { set, setting, regret, served, harm } = bounds;
  const title = `${set} drills (${setting})`;
  if (!new RegExp(only).test(title)) return [];
  const seeds = seedsOf(bounds.seeds);
  const names = Object.keys(SETS[set]);

  const tasks = Object.values(SETS[set]).map((drill) => async () => {
    const ours = await scoreOf(drill, CONTESTANTS.adaptive, seeds, setting);
    const none =
      harm === undefined ? ours : await scoreOf(drill, CONTESTANTS['no breaker'], seeds, setting);
    return { ...ours, harm: ours.regret - none.regret };
  });

  function judge(scores: readonly (Score & { harm: number })[]): Verdict[] {
    const mean = meanOf(scores);
    const checks = [atMost('regret', mean.regret, regret)];
    if (served !== undefined) checks.push(atLeast('served', mean.served, served));
    if (harm !== undefined) {
      const figure = (i: number): string => `regret over no breaker's (${names[i]})`;
      checks.push(worst(scores.map((score, i) => atMost(figure(i), score.harm, harm))));
    }
    return [{ title, checks, misses: [] }];
  }
  return [{ tasks, judge }];
}

interface Outcome {
  readonly miss?: string;
  readonly lostAnItem: boolean;
}

/** A task plays one workload in all its settings, so that they share the control's run. */
function workloadSection(bounds: WorkloadBounds, choice: Choice): Section<Outcome[]>[] {
  const { from, passing, losesNothing } = bounds;
  const isGenerated = typeof from === 'string';
  const kind = isGenerated ? `generated ${from}` : `given ${from.join(', ')}`;
  const titleOf = (setting: Setting): string => `${kind} (${setting})`;
  const settings = bounds.settings.filter((setting) =>
    new RegExp(choice.only).test(titleOf(setting)),
  );
  if (settings.length === 0) return [];
  const trials = isGenerated
    ? seedsFor(from, choice.purpose, choice.generated).map(generatedTrial)
    : givenTrials(GIVEN_SEEDS).filter(({ workload }) => from.includes(workload.group));

  const tasks = trials.map((trial) => async () => {
    const outcomes: Outcome[] = [];
    for (const setting of settings) {
      const score = await scorerOf(trial, setting)(adaptive);
      const misses = missesOf(trial.workload.group, score);
      outcomes.push({
        miss: misses.length > 0 ? `${trial.name} | ${misses.join(', ')}` : undefined,
        lostAnItem: isJob(trial.workload) && score.lost > 0,
      });
    }
    return outcomes;
  });

  const judge = (results: readonly Outcome[][]): Verdict[] =>
    settings.map((setting, i) => {
      const outcomes = results.map((ofTrial) => ofTrial[i]!);
      const misses = outcomes.flatMap(({ miss }) => miss ?? []);
      const allowed = Math.floor((outcomes.length * (100 - passing)) / 100);
      const checks = [atMost(`of ${outcomes.length}, failing`, misses.length, allowed)];
      const losing = outcomes.filter(({ lostAnItem }) => lostAnItem).length;
      if (losesNothing) checks.push(atMost('jobs that lose an item', losing, 0));
      return { title: titleOf(setting), checks, misses };
    });
  return [{ tasks, judge }];
}

export const sectionsOf = (choice: Choice): Section[] => [
  ...DRILL_BOUNDS.flatMap((bounds) => drillSection(bounds, choice)),
  ...WORKLOAD_BOUNDS.flatMap((bounds) => workloadSection(bounds, choice)),
];
