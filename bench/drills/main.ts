import { writeFileSync } from 'node:fs';
import { mean, table, target } from '../report.js';
import { BREAKERS, NONE, OURS } from './breakers.js';
import { chart } from './chart.js';
import { type Drill, OUTAGE, STANDARD, UNSEEN } from './drills.js';
import { type CallRecord, simulate } from './simulate.js';

const seeds = (count: number): number[] => Array.from({ length: count }, (_, i) => i + 1);

type Scores = Record<string, { regret: number; served: number }[]>;

/** What a decision cost, beyond what the best one would have. */
const regretOf = ({ chance, fate }: CallRecord): number =>
  (fate === 'refused' ? 1 - chance : chance) - Math.min(chance, 1 - chance);

async function play(
  drills: readonly Drill[],
  seedCount = 4,
  names = Object.keys(BREAKERS),
): Promise<Scores> {
  const scores: Scores = {};
  for (const name of names) {
    for (const drill of drills) {
      const runs: CallRecord[][] = [];
      for (const seed of seeds(seedCount)) runs.push(await simulate(drill, BREAKERS[name]!, seed));
      const per100 = (value: (call: CallRecord) => number): number =>
        100 * mean(runs.map((calls) => mean(calls.map(value))));
      const served = per100(({ fate }) => Number(fate === 'served'));
      (scores[name] ??= []).push({ regret: per100(regretOf), served });
    }
  }
  return scores;
}

function show(
  title: string,
  drills: readonly Drill[],
  scores: Scores,
  what: 'regret' | 'served',
): void {
  const rows = Object.entries(scores).map(([name, results]) => {
    const values = results.map((result) => result[what]);
    return [name, ...[...values, mean(values)].map((value) => value.toFixed(1))];
  });
  table(title, [['', ...drills.map(({ name }) => name), 'mean'], ...rows]);
}

function judge(title: string, scores: Scores): void {
  show(title, STANDARD, scores, 'regret');
  const [ours, none] = [OURS, NONE].map((name) => scores[name]!.map(({ regret }) => regret));
  const worst = Math.max(...ours!.map((regret, i) => regret - none![i]!));
  console.log(`\n${target(mean(ours!) <= 1.5, `Mean ${mean(ours!).toFixed(2)}, at most 1.5`)}`);
  console.log(target(worst <= 0.5, `Worse than no breaker by ${worst.toFixed(2)}, at most 0.5`));
}

judge('Regret per 100 calls, over 4 seeds', await play(STANDARD));
// Four seeds say little about an event as rare as a false opening.
judge('The same, over 50 seeds', await play(STANDARD, 50, [NONE, OURS]));

const unseen = await play(UNSEEN);
show(
  'Regret per 100 calls, on drills that the defaults were not chosen on',
  UNSEEN,
  unseen,
  'regret',
);
show('Calls served per 100, on the same', UNSEEN, unseen, 'served');

const runs: [string, CallRecord[]][] = [];
for (const name of new Set([OURS, ...Object.keys(BREAKERS)])) {
  runs.push([name, await simulate(OUTAGE, BREAKERS[name]!, 1)]);
}
writeFileSync('docs/images/outage.svg', chart(runs));
