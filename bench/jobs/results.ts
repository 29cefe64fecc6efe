import { describeCheck } from '../checks.js';
import { mean, percentile, table } from '../report.js';
import type { Score, Trial } from './score.js';
import { missesOf } from './targets.js';

/** How one contestant did on one trial. */
export interface Result {
  readonly trial: Trial;
  readonly entry: string;
  readonly score: Score;
}

const missed = ({ trial, score }: Result): string[] => missesOf(trial.workload.group, score);

const distinct = (values: string[]): string[] => [...new Set(values)];

const held = (results: Result[]): string =>
  results.length > 0
    ? `${results.filter((result) => missed(result).length === 0).length} of ${results.length}`
    : '';

/** Lost, time, wasted and live, as far as the group has them. */
export function cell(result: Result): string {
  const { lost, time, wasted, live, checks } = result.score;
  const mark = missed(result).length > 0 ? ' *' : '';
  if (checks) return checks.map(describeCheck).join(', ') + mark;
  const figures = [
    lost.toFixed(lost > 0 && lost < 0.1 ? 2 : 1),
    time?.toFixed(2),
    wasted?.toFixed(1),
    live?.toFixed(1),
  ];
  return figures.filter(Boolean).join(' / ') + mark;
}

export function printMiss(result: Result): void {
  const { trial, entry, score } = result;
  const misses = missed(result);
  if (misses.length === 0) return;
  const least = score.leastSeconds ? ` least=${score.leastSeconds.toFixed(1)}s` : '';
  console.log(`${trial.workload.group} ${trial.name}${least} | ${entry}: ${misses.join(', ')}`);
}

/** A row for each shape, and a column for each contestant. */
export function printShapes(group: string, results: Result[], inDetail: boolean): void {
  const entries = distinct(results.map(({ entry }) => entry));
  const rows = distinct(results.map(({ trial }) => trial.shape)).map((shape) => [
    shape,
    ...entries.map((name) => {
      const own = results.filter(({ trial, entry }) => trial.shape === shape && entry === name);
      return inDetail ? own.map(cell).join() : held(own);
    }),
  ]);
  const figures = results[0]!.score.checks
    ? 'figures and their targets (* misses one)'
    : 'lost per 100 / time over least / wasted per 100 / live served (* misses a target)';
  table(`${group}: ${inDetail ? figures : 'workloads that meet every target'}`, [
    ['', ...entries],
    ...rows,
  ]);
}

/** A row for each group and contestant. Times are of the runs that lost nothing. */
export function printSummary(results: Result[]): void {
  const titleOf = ({ trial, entry }: Result): string => `${trial.workload.group}: ${entry}`;
  const rows = distinct(results.map(titleOf)).map((title) => {
    const own = results.filter((result) => titleOf(result) === title);
    const scores = own.map(({ score }) => score);
    const whole = scores.filter(({ lost }) => lost === 0);
    const figure = (name: Exclude<keyof Score, 'checks'>, over = scores, reduce = mean): string => {
      const values = over.flatMap((score) => score[name] ?? []);
      return values.length > 0 ? reduce(values).toFixed(2) : '';
    };
    const time = (share: number): string =>
      figure('time', whole, (times) => percentile(times, share));
    return [
      title,
      held(own),
      figure('lost'),
      time(0.5),
      time(0.95),
      figure('wasted'),
      figure('live'),
    ];
  });
  table(
    "Means per 100. Times are of the jobs that lost nothing, over the least or a scenario's control",
    [['', 'Meet all', 'Lost', 'Median time', '95th time', 'Wasted', 'Live served'], ...rows],
  );
}
