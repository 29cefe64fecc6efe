import { parseArgs } from 'node:util';
import { mean, table } from '../report.js';
import { CONTESTANTS } from './contestants.js';
import { GIVEN } from './given.js';
import { HELD_OUT } from './held-out.js';
import { type Contestant, play } from './play.js';
import { type Score, score } from './traffic.js';
import { type Drill, seedsOf } from './world.js';

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '4' },
    only: { type: 'string', default: '' },
    drills: { type: 'string', default: '' },
  },
});
const seeds = seedsOf(Number(values.seeds));
if (seeds.length === 0) throw new RangeError(`--seeds must be 1 or more, not ${values.seeds}`);
const contestants = Object.entries(CONTESTANTS).filter(([name]) =>
  new RegExp(values.only).test(name),
);

const meanOf = (scores: Score[]): Score => ({
  regret: mean(scores.map(({ regret }) => regret)),
  served: mean(scores.map(({ served }) => served)),
});
const cell = ({ regret, served }: Score, digits = 0): string =>
  `${regret.toFixed(digits + 1)} (${served.toFixed(digits)})`;

async function column(contestant: Contestant, drills: Drill[]): Promise<string[]> {
  const scores: Score[] = [];
  for (const drill of drills) {
    const runs: Score[] = [];
    for (const seed of seeds) runs.push(score(await play(drill, contestant, seed)));
    scores.push(meanOf(runs));
  }
  return [...scores.map((each) => cell(each)), cell(meanOf(scores), 1)];
}

for (const [set, all] of Object.entries<Record<string, Drill>>({
  given: GIVEN,
  'held-out': HELD_OUT,
})) {
  const drills = Object.entries(all).filter(([name, { family }]) =>
    new RegExp(values.drills).test(`${set} ${family} ${name}`),
  );
  if (drills.length === 0) continue;
  const rows = [[''], ...drills.map(([name]) => [name]), ['mean']];
  for (const [name, contestant] of contestants) {
    const cells = await column(
      contestant,
      drills.map(([, drill]) => drill),
    );
    [name, ...cells].forEach((text, i) => rows[i]!.push(text));
  }
  table(`The ${set} drills: regret (calls served) per 100 calls`, rows);
}
