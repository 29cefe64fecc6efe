import { patienceMs, type Setting, type Timing } from '../settings.js';

export type Random = () => number;

/** A value at a time in seconds. */
export type Course = (t: number) => number;

/** A dependency, and the traffic that it gets. */
export interface World extends Timing {
  /** Calls a second, over all instances. */
  readonly rate: Course;
  readonly maxRate: number;
  readonly instances: number;
  /** Calls that arrive together. */
  readonly batch: number;
  /** How long an answer is of use, whether or not anybody enforces that. */
  readonly timeoutMs: number;
  /** The chance of a 503. */
  readonly failure: Course;
  /** The chance of no answer at all. */
  readonly hang: Course;
  readonly serviceMs: Course;
  readonly workers: Course;
  /** Calls that may wait for a worker. The rest get a 503. */
  readonly queue: number;
  /** Calls a second. The rest get a 429. */
  readonly quota: Course;
}

export interface Drill {
  readonly family: 'healthy' | 'partial' | 'down' | 'overload';
  readonly seconds: number;
  world(random: Random): Partial<World> & Pick<World, 'rate' | 'maxRate'>;
}

/** Mulberry32. */
export function seeded(seed: number): Random {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let x = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    x = (x + Math.imul(x ^ (x >>> 7), 61 | x)) ^ x;
    return ((x ^ (x >>> 14)) >>> 0) / 2 ** 32;
  };
}

export const seedsOf = (count: number): number[] =>
  Array.from({ length: count }, (_, i) => 7919 * (i + 1));

export const between = (random: Random, low: number, high: number): number =>
  low + (high - low) * random();

export const around =
  (random: Random, ms: number): Course =>
  () =>
    ms * between(random, 0.5, 1.5);

export const steady = (rate: number): Pick<World, 'rate' | 'maxRate'> => ({
  rate: () => rate,
  maxRate: rate,
});

export const during =
  (from: number, length: number, inside: number, outside = 0): Course =>
  (t) =>
    t >= from && t < from + length ? inside : outside;

/** 1 for `length` seconds in every `period`, from 20 s on. */
export const every =
  (period: number, length: number): Course =>
  (t) =>
    Number(t > 20 && t % period < length);

export const drill = (family: Drill['family'], seconds: number, world: Drill['world']): Drill => ({
  family,
  seconds,
  world,
});

/** A drill's world, with the defaults filled in. */
export function worldOf(played: Drill, random: Random, setting: Setting = 'ours'): World {
  const { timeoutMs = 1000, ...fields } = played.world(random);
  return {
    setting,
    instances: 1,
    batch: 1,
    timeoutMs: setting === 'nobody' ? patienceMs(timeoutMs) : timeoutMs,
    failure: () => 0,
    hang: () => 0,
    serviceMs: around(random, 20),
    workers: () => Infinity,
    queue: Infinity,
    quota: () => Infinity,
    ...fields,
  };
}
