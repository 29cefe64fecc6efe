import { inspect } from 'node:util';
import { seeded } from '../drills/world.js';
import { Draws } from './draws.js';
import { BATCH_SHAPES } from './generate-batches.js';
import { jobOf, jobShape } from './generate-jobs.js';
import { GIVEN } from './given.js';
import { SCENARIOS } from './given-scenarios.js';
import { leastOf, steadySeconds } from './least.js';
import { scramble } from './luck.js';
import type { Trial } from './score.js';
import { job, type Workload } from './workload.js';

/** Rules are tuned on workloads from the first range, and reported on those from the second. */
export const FIRST_SEED = { tuning: 1, reporting: 1_000_001 };

/** The group of a generated workload follows from its seed. */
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

export const groupOf = (seed: number): Workload['group'] => MIX[seed % MIX.length]!;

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
        `${key}=${inspect(value, { breakLength: Infinity }).replaceAll(/[ ']/g, '')}`,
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
  if (groupOf(seed) === 'harmless') {
    const [name, shape] = draw.oneOf(Object.entries(BATCH_SHAPES));
    return trial(name, name, ...shape(draw));
  }
  const shape = jobShape(draw, groupOf(seed) === 'shared');
  const { caller, limit, incident } = shape;
  const title = [caller, limit, incident].filter(Boolean).join(', ');
  return trial(title, incident ?? limit, jobOf(shape, draw));
}
