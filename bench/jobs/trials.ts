import { inspect } from 'node:util';
import { seeded } from '../drills/world.js';
import { Draws } from './draws.js';
import { BATCH_SHAPES } from './generate-batches.js';
import { BLAME_SHAPES } from './generate-blame.js';
import { jobOf, jobShape } from './generate-jobs.js';
import { LIMIT_SHAPES } from './generate-limits.js';
import { SLOW_SHAPES } from './generate-slow.js';
import { GIVEN } from './given.js';
import { SCENARIOS } from './given-scenarios.js';
import { leastOf, steadySeconds } from './least.js';
import { scramble } from './luck.js';
import type { Shape } from './scenario-parts.js';
import type { Trial } from './score.js';
import { job, type Workload } from './workload.js';

/** Rules are tuned on workloads from the first range, and reported on those from the second. */
export const FIRST_SEED = { tuning: 1, reporting: 1_000_001 };
export type Purpose = keyof typeof FIRST_SEED;

/** Each family has both ranges to itself, so a seed names one workload. */
export const FAMILIES = ['mixed', 'blame', 'slow'] as const;
export type Family = (typeof FAMILIES)[number];
const SEEDS_PER_FAMILY = 2_000_000;

const SHAPES = { blame: { ...BLAME_SHAPES, ...LIMIT_SHAPES }, slow: SLOW_SHAPES };

/** The groups of the mixed family, which its seeds take in turn. */
const MIX = [
  'jobs',
  'harmless',
  'jobs',
  'shared',
  'jobs',
  'harmless',
  'jobs',
  'shared',
  'jobs',
  'harmless',
] as const;

function groupOf(seed: number): Workload['group'] {
  const family = FAMILIES[Math.floor(seed / SEEDS_PER_FAMILY)];
  if (!family) throw new RangeError(`No workload has the seed ${seed}`);
  return family === 'mixed' ? MIX[seed % MIX.length]! : family;
}

/** The first seeds of a family, or of one of the mixed family's groups. */
export function seedsFor(
  kind: Family | Workload['group'],
  purpose: Purpose,
  count: number,
): number[] {
  if (kind === 'defaults') throw new RangeError('The group defaults has no generated workloads');
  const family = FAMILIES.find((name) => name === kind) ?? 'mixed';
  const seeds: number[] = [];
  const first = FAMILIES.indexOf(family) * SEEDS_PER_FAMILY + FIRST_SEED[purpose];
  for (let seed = first; seeds.length < count; seed++) {
    if (kind === family || groupOf(seed) === kind) seeds.push(seed);
  }
  return seeds;
}

/** These flow evenly, so their least time is a formula that does not depend on luck. */
export const givenTrials = (seeds: readonly number[]): Trial[] =>
  Object.entries({ ...GIVEN, ...SCENARIOS }).map(([name, workload]) => ({
    name,
    shape: name,
    workload,
    seeds,
    leastOf: (played, seed) => ({ ...leastOf(played, seed), seconds: steadySeconds(played) }),
  }));

/** The numbers that differ from the defaults, on one line. */
function describe(fields: object): string {
  const defaults: Record<string, unknown> = {
    ...job({ items: 0 }),
    timeoutMs: undefined,
    ms: undefined,
  };
  return Object.entries(fields)
    .filter(([key, value]) => !['group', 'caller'].includes(key) && value !== defaults[key])
    .map(
      ([key, value]) =>
        `${key}=${inspect(value, { breakLength: Infinity }).replaceAll(/,? \w+: undefined|[ ']/g, '')}`,
    )
    .join(' ');
}

export function generatedTrial(seed: number): Trial {
  const draw = new Draws(seeded(scramble(seed)));
  const trial = (title: string, shape: string, workload: Workload, numbers = {}): Trial => ({
    name: `${seed} ${title}: ${describe({ ...numbers, ...workload })}`,
    shape,
    workload,
    seeds: [seed],
    leastOf,
  });
  const group = groupOf(seed);
  if (group === 'blame' || group === 'slow') {
    // In turn, so that a few seeds already cover every shape.
    const shapes = Object.entries<Shape>(SHAPES[group]);
    const [name, shape] = shapes[seed % shapes.length]!;
    return trial(name, name, ...shape(draw));
  }
  if (group === 'harmless') {
    const [name, shape] = draw.oneOf(Object.entries(BATCH_SHAPES));
    return trial(name, name, ...shape(draw));
  }
  const shape = jobShape(draw, group === 'shared');
  const { caller, limit, incident } = shape;
  const title = [caller, limit, incident].filter(Boolean).join(', ');
  return trial(title, incident ?? limit, jobOf(shape, draw));
}
