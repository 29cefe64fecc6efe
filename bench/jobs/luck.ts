// Luck belongs to an item and the number of its attempt, and not to the order of sending. So every
// contestant meets the same errors and slow answers as the client that sets the least time.
import type { Random } from '../drills/world.js';
import { seeded } from '../drills/world.js';
import { type Conditions, type Fault, type How, incidentAt } from './workload.js';

export interface Luck {
  readonly hangs: boolean;
  readonly fails: boolean;
  /** How it fails, if not as the dependency usually does. */
  readonly fault?: Fault;
  readonly serviceMs: number;
}

export interface Item {
  readonly id: number;
  readonly ms: number;
  readonly hopeless: boolean;
  /** What every attempt meets. */
  readonly fault?: Fault;
  /** The attempts that were worked on or lost. One that is turned away uses up no luck. */
  draws: number;
}

/** The slowest answer of a long tail, as a multiple of the mean. */
const LONGEST = 30;
const HOPELESS: Fault = { error: 500 };

/** MurmurHash3's finalizer, so that neighbouring numbers give unrelated seeds. */
export function scramble(value: number): number {
  let x = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
  return x ^ (x >>> 16);
}

const randomFor = (id: number, draw: number): Random => seeded(scramble(id + draw));

export function itemOf(
  conditions: Conditions,
  seed: number,
  index: number,
  { ms = conditions.ms, fault }: How = {},
): Item {
  const id = scramble(scramble(seed) + index);
  const hopeless = randomFor(id, -1)() < conditions.hopeless;
  return { id, ms, hopeless, fault: hopeless ? HOPELESS : fault, draws: 0 };
}

/** A factor with a mean of about 1. */
function spread(tail: number, random: Random): number {
  if (tail === 0) return 0.9 + 0.2 * random();
  const normal = Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  return Math.min(LONGEST, Math.exp(tail * normal - tail ** 2 / 2));
}

/** What becomes of an item's next attempt, if it is sent at `now` and is not turned away. */
export function luckOf(conditions: Conditions, item: Item, now: number): Luck {
  const { failure, hang, tail } = conditions;
  const incident = incidentAt(conditions, now);
  const random = randomFor(item.id, item.draws);
  const chance = incident?.kind === 'outage' ? 1 : (incident?.share ?? failure);
  const fails = random() < chance || item.fault !== undefined;
  const fault = item.fault ?? incident?.fault;
  const errorMs = fault?.ms ?? conditions.errorMs;
  const hangs = random() < hang || incident?.kind === 'hang';
  const ms = fails && errorMs ? errorMs : item.ms * spread(tail, random) * (incident?.factor ?? 1);
  return { hangs, fails, fault, serviceMs: Math.max(1, Math.round(ms)) };
}

export const succeeds = ({ hangs, fails, serviceMs }: Luck, { timeoutMs }: Conditions): boolean =>
  !hangs && !fails && serviceMs < timeoutMs;

/** Whether there is nothing to gain by sending a call at `now`. */
export function isDown(conditions: Conditions, now: number): boolean {
  const kind = incidentAt(conditions, now)?.kind;
  return kind === 'outage' || kind === 'hang' || kind === 'pause';
}
