// What generated scenarios are made of. No rule here knows of any contestant but the control.
import { each, slices } from './callers.js';
import { POOL_SIZE } from './control.js';
import type { Draws } from './draws.js';
import {
  type Caller,
  type Conditions,
  type Fault,
  type How,
  perSecond,
  type Workload,
} from './workload.js';

/** A workload, and the numbers that its caller was made from. */
export type Shape = (draw: Draws) => [Workload, object];

export type Background = ReturnType<Draws['background']>;

/** A job takes a client that knows its limit no longer, which is far from the hour that it may. */
export const LONGEST_JOB_SECONDS = 600;

export const goodDay = (draw: Draws, ms: number): Background => ({
  ...draw.background(ms, 0.02),
  hopeless: 0,
});

/** Enough requests, for long enough, that 3 in 100 leave room to learn. */
export function drawTraffic(draw: Draws): {
  rate: number;
  seconds: number;
  conditions: Background;
} {
  const conditions = goodDay(draw, draw.count(10, 2000));
  const rate = draw.scale(1, 60);
  const seconds = Math.round(Math.max(60, draw.count(1000, 2500) / rate));
  const instances = Math.min(conditions.instances!, Math.floor((rate * seconds) / 500));
  return { rate, seconds, conditions: { ...conditions, instances } };
}

interface DrawnJob {
  /** Slices have no bad items, since each would end with those alone. */
  readonly caller: (howOf?: (item: number) => How) => Caller;
  readonly numbers: { items: number; size: number; restMs?: number };
}

export function drawJob(
  draw: Draws,
  ms: number,
  kind = draw.oneOf(['all at once', 'all at once', 'pool', 'pool', 'slices'] as const),
  mostItems = 3000,
): DrawnJob {
  const most = Math.min(mostItems, (1000 * LONGEST_JOB_SECONDS * POOL_SIZE) / ms);
  const items = draw.count(Math.min(300, most / 2), most);
  const size =
    kind === 'all at once'
      ? Infinity
      : draw.count(POOL_SIZE, Math.max(POOL_SIZE, Math.min(300, items / 3)));
  if (kind !== 'slices') {
    return { caller: (howOf = () => ({})) => each(items, size, howOf), numbers: { items, size } };
  }
  const restMs = draw.count(50, 2000);
  return { caller: () => slices(items, size, restMs), numbers: { items, size, restMs } };
}

/**
 * Often a real limit too, so that a client cannot pass by ignoring every failure. Slow errors get
 * none, since they would use the workers up.
 */
export function withLimit(
  draw: Draws,
  items: number,
  { ms, instances }: Background,
  fault: Fault,
): Partial<Conditions> {
  if (fault.ms! > ms || draw.chance(0.35)) return {};
  if (draw.chance(0.7)) return { workers: instances! * draw.count(POOL_SIZE, 100) };
  const least = Math.max(5 * instances!, items / LONGEST_JOB_SECONDS);
  return { quota: { ...perSecond(draw.count(least, 200)), retryAfter: draw.chance(0.5) } };
}
