import { parseArgs } from 'node:util';
import { mean, table } from '../report.js';
import { CONTESTANTS } from './contestants.js';
import { GIVEN } from './given.js';
import { play } from './play.js';
import { type Score, score } from './traffic.js';
import { seedsOf } from './world.js';

const { values } = parseArgs({
  options: { seeds: { type: 'string', default: '4' }, only: { type: 'string', default: '' } },
});

const meanOf = (scores: Score[]): Score => ({
  regret: mean(scores.map(({ regret }) => regret)),
  served: mean(scores.map(({ served }) => served)),
});
const cell = ({ regret, served }: Score): string => `${regret.toFixed(1)} (${served.toFixed(0)})`;

const rows = [[''], ...Object.keys(GIVEN).map((name) => [name]), ['mean']];
for (const [name, contestant] of Object.entries(CONTESTANTS)) {
  if (!name.includes(values.only)) continue;
  const scores: Score[] = [];
  for (const drill of Object.values(GIVEN)) {
    const runs: Score[] = [];
    for (const seed of seedsOf(Number(values.seeds)))
      runs.push(score(await play(drill, contestant, seed)));
    scores.push(meanOf(runs));
  }
  [name, ...[...scores, meanOf(scores)].map(cell)].forEach((text, i) => rows[i]!.push(text));
}
table('Regret (calls served) per 100 calls', rows);
