import type { Clock } from '../drills/dependency.js';
import { around, drill, during } from '../drills/world.js';

const WORKERS = 8;
const SERVICE_MS = 100;

/** In calls a second. */
export const CAPACITY = (WORKERS * 1000) / SERVICE_MS;
/** In seconds. */
export const SURGE = { from: 3, length: 30 };

export const OVERLOAD = drill('overload', SURGE.from + SURGE.length, (r) => ({
  rate: during(SURGE.from, SURGE.length, 2 * CAPACITY, CAPACITY / 2),
  maxRate: 2 * CAPACITY,
  serviceMs: around(r, SERVICE_MS),
  workers: () => WORKERS,
}));

export function realClock(): Clock {
  const startedAt = performance.now();
  return { now: () => performance.now() - startedAt, after: (ms, run) => setTimeout(run, ms) };
}
