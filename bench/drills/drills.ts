/** The chance that a call fails at second `t`, given the calls let through in the last second. */
export type Dependency = (t: number, load: number) => number;

export interface Drill {
  readonly name: string;
  readonly rate?: number;
  readonly seconds?: number;
  /** A failing call never answers. */
  readonly hangs?: boolean;
  /** `between` draws a length for this seed. */
  dependency(between: (min: number, max: number) => number): Dependency;
}

const START = 20;

const spell =
  (length: number, chance = 1, start = START, otherwise = 0): Dependency =>
  (t) =>
    t >= start && t < start + length ? chance : otherwise;

const recurring =
  (length: number, period: number): Dependency =>
  (t) =>
    Number(t >= START && (t - START) % period < length);

/** Nothing fails up to the capacity, and everything from one and a half times that. */
const overloaded = (load: number, capacity: number): number =>
  Math.min(1, Math.max(0, 2 * (load / capacity - 1)));

export const OUTAGE: Drill = { name: 'outage', dependency: (between) => spell(between(30, 60)) };

/** The defaults were chosen with these in view. */
export const STANDARD: readonly Drill[] = [
  { name: 'noise', dependency: () => () => 0.02 },
  { name: 'brownout', dependency: () => spell(80, 0.3) },
  { name: 'mostly down', dependency: (between) => spell(between(30, 60), 0.8) },
  { name: 'blip', dependency: (between) => spell(between(1, 5)) },
  OUTAGE,
  { ...OUTAGE, name: 'hang', hangs: true },
  { name: 'flapping', dependency: (between) => recurring(8, between(20, 30)) },
  {
    name: 'quiet',
    rate: 0.5,
    seconds: 1800,
    dependency: (between) => spell(between(200, 400), 1, 600, 0.02),
  },
];

/** These were written after the defaults were fixed. */
export const UNSEEN: readonly Drill[] = [
  {
    name: 'overload',
    dependency: () => (t, load) => overloaded(load, spell(60, 60, START, Infinity)(t, load)),
  },
  {
    name: 'cold return',
    dependency(between) {
      const back = START + between(20, 40);
      return (t, load) => {
        if (t < START) return 0;
        return t < back ? 1 : overloaded(load, 10 + 5 * (t - back));
      };
    },
  },
  { name: 'hiccups', dependency: (between) => recurring(0.2, between(4, 8)) },
  { name: 'slow decay', dependency: () => (t) => Math.max(0, 1 - Math.abs(t - 70) / 50) },
  { name: 'near half', dependency: () => spell(80, 0.45) },
  {
    name: 'long outage',
    rate: 5,
    seconds: 2400,
    dependency: (between) => spell(between(1200, 1800)),
  },
];
