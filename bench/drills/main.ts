import { parseArgs } from 'node:util';
import { countOf } from '../flags.js';
import { table } from '../report.js';
import { type Setting, settingsOf } from '../settings.js';
import { Trace } from '../trace.js';
import { CONTESTANTS } from './contestants.js';
import type { Contestant } from './play.js';
import { meanOf, scoreOf, SETS } from './scores.js';
import type { Score } from './traffic.js';
import { type Drill, seedsOf } from './world.js';

const USAGE = `Plays the drills in virtual time.

  --drills PATTERN  the drills whose set, family or name matches
  --only PATTERN    the contestants whose name matches
  --setting NAME    who has the timeout: ours (the default), client, nobody, or all in turn
  --seeds N         runs of each drill (4)
  --trace           shows adaptive over time, on the first seed`;

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '4' },
    only: { type: 'string', default: '' },
    drills: { type: 'string', default: '' },
    setting: { type: 'string' },
    trace: { type: 'boolean' },
    help: { type: 'boolean' },
  },
});
const seeds = seedsOf(countOf('seeds', values.seeds));
const contestants = Object.entries(CONTESTANTS).filter(([name]) =>
  new RegExp(values.only).test(name),
);

const TRACE_ROWS = 60;

const cell = ({ regret, served }: Score, digits = 0): string =>
  `${regret.toFixed(digits + 1)} (${served.toFixed(digits)})`;

async function trace(name: string, drill: Drill, setting: Setting): Promise<void> {
  const traced = new Trace((1000 * drill.seconds) / TRACE_ROWS);
  const watched: Contestant = async (world) => {
    const instances = await CONTESTANTS.adaptive(world);
    traced.start(world, instances[0]!.snapshot);
    return instances.map((protect) => traced.watch(protect, false));
  };
  const result = await scoreOf(drill, watched, seeds.slice(0, 1), setting);
  traced.print(`${name}, in the setting ${setting}: ${cell(result)}`);
}

async function compare(set: string, drills: [string, Drill][], setting: Setting): Promise<void> {
  const rows = [[''], ...drills.map(([name]) => [name]), ['mean']];
  for (const [name, contestant] of contestants) {
    const scores: Score[] = [];
    for (const [, drill] of drills) scores.push(await scoreOf(drill, contestant, seeds, setting));
    const cells = [name, ...scores.map((each) => cell(each)), cell(meanOf(scores), 1)];
    cells.forEach((text, i) => rows[i]!.push(text));
  }
  table(`The ${set} drills, in the setting ${setting}: regret (calls served) per 100 calls`, rows);
}

async function playAll(setting: Setting): Promise<void> {
  for (const [set, all] of Object.entries(SETS)) {
    const drills = Object.entries(all).filter(([name, { family }]) =>
      new RegExp(values.drills).test(`${set} ${family} ${name}`),
    );
    if (values.trace) for (const [name, drill] of drills) await trace(name, drill, setting);
    else if (drills.length > 0) await compare(set, drills, setting);
  }
}

if (values.help) console.log(USAGE);
else for (const setting of settingsOf(values.setting)) await playAll(setting);
