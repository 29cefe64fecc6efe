// Jobs are a caller, a dependency's limit, a background of errors and perhaps an incident, each
// drawn on its own. A draw is repeated only if `isFair` rejects it, which knows of no contestant.
import type { Draws } from './draws.js';
import { steadySeconds } from './least.js';
import { wasteAllowed } from './targets.js';
import { capacityOf, type Incident, type Job, job, perSecond } from './workload.js';

type Part = (draw: Draws) => Partial<Job>;

/** Ten attempts then all fail for one item in millions. */
const MOST_FAILURES = 0.2;

export const CALLERS = {
  'all at once': () => ({}),
  pool: (draw) => ({ size: draw.count(5, 300) }),
  slices: (draw) => ({
    size: draw.count(10, 500),
    restMs: draw.chance(0.25) ? 0 : draw.count(50, 5000),
  }),
} satisfies Record<string, Part>;

export const LIMITS = {
  'no limit': () => ({}),
  'small server': (draw) => ({ workers: draw.count(2, 100) }),
  'server that sheds': (draw) => ({ workers: draw.count(2, 100), queue: draw.count(1, 50) - 1 }),
  'quota by the second'(draw) {
    const limit = draw.count(2, 500);
    const quota = draw.chance(0.7) ? perSecond(limit) : { limit, seconds: 1 };
    return { quota: { ...quota, retryAfter: draw.chance(0.4) } };
  },
  'quota by the minute, with a burst'(draw) {
    const limit = draw.count(60, 10_000);
    const burst = Math.ceil(limit * draw.scale(0.03, 1));
    return { quota: { limit, seconds: 60, burst, retryAfter: draw.chance(0.8) } };
  },
  'quota for each minute': (draw) => ({
    quota: { limit: draw.count(60, 3000), seconds: 60, retryAfter: true },
  }),
} satisfies Record<string, Part>;

export interface JobShape {
  readonly caller: keyof typeof CALLERS;
  readonly limit: keyof typeof LIMITS;
  readonly incident?: Incident['kind'];
  readonly shared: boolean;
}

/** A hang lasts at least a timeout, since nobody gets a hung call's place back any sooner. */
function incidentIn(quiet: Job, kind: Incident['kind'], draw: Draws): Incident {
  const workSeconds = steadySeconds(quiet) - quiet.ms / 100;
  const from = Number((workSeconds * draw.scale(0.1, 0.8)).toPrecision(2));
  if (kind === 'slowdown')
    return { kind, from, seconds: draw.scale(5, 300), factor: draw.scale(2, 10) };
  const seconds = draw.scale(0.2, 180);
  return {
    kind,
    from,
    seconds: kind === 'hang' ? Math.max(seconds, quiet.timeoutMs / 1000) : seconds,
  };
}

/**
 * The attempts that a client which is told nothing must be able to spend. It finds a limit by
 * exceeding it, at worst twice over, and meets an outage with all that it has in flight. Each
 * instance then needs some attempts to settle on a limit, and some probes to see an outage end.
 */
function costOfLearning(drawn: Job): number {
  const { items, size, ms, workers, queue, quota, incident, instances } = drawn;
  const inHand = Math.min(items, size);
  const accepted = Math.min(quota?.burst ?? quota?.limit ?? Infinity, workers + queue);
  const limit = accepted < Infinity ? Math.min(inHand, accepted) + 10 * instances : 0;
  if (!incident || incident.kind === 'slowdown') return limit;
  const inFlight = Math.min(inHand, (2 * capacityOf(drawn) * ms) / 1000);
  return limit + inFlight + 25 * instances;
}

/** Whether a job has the trouble that its shape names, and a client could meet its targets. */
function isFair(drawn: Job): boolean {
  const { items, size, ms, restMs = 0, workers, queue, quota, incident } = drawn;
  const { instances, timeoutMs, tail, failure, hang, liveRate } = drawn;
  const seconds = steadySeconds(drawn);
  const capacity = capacityOf(drawn);
  const burst = quota?.burst ?? quota?.limit ?? Infinity;
  const inHand = Math.min(items, size);
  const unavoidable = 100 / ((1 - failure) * (1 - hang)) - 100;
  const reachesLimit =
    (1000 * inHand) / (ms + restMs) > capacity - liveRate || inHand > Math.min(workers, burst);
  return [
    capacity === Infinity || reachesLimit,
    size === Infinity || size <= items / 3,
    // No item has to wait for anything near the hour that it may.
    seconds <= 1200,
    costOfLearning(drawn) <= (items * (wasteAllowed(unavoidable) - unavoidable)) / 100,
    // Instances cannot take turns, so each needs a place of its own, and items to probe with.
    Math.min(workers, burst, inHand / 4) >= instances,
    // A slower dependency still answers in time.
    ms * (incident?.factor ?? 1) * (tail ? 10 : 2) <= timeoutMs,
    // Live calls come at random, so they need a buffer. They also outlast the search for the limit.
    liveRate === 0 ||
      (Math.min(workers, queue, burst / 2) >= 5 &&
        seconds >= Math.max(20, ms / 10) &&
        liveRate * seconds >= 300 * instances),
  ].every(Boolean);
}

export function jobShape(draw: Draws, shared: boolean): JobShape {
  const caller = draw.oneOf(['all at once', 'all at once', 'pool', 'pool', 'slices'] as const);
  const limits = Object.keys(LIMITS) as JobShape['limit'][];
  if (shared) {
    // A job would use up a fixed minute before any client knew its size, and starve the live calls.
    const fair = limits.filter(
      (limit) => limit !== 'no limit' && limit !== 'quota for each minute',
    );
    return { caller, limit: draw.oneOf(fair), shared };
  }
  const limit = draw.oneOf(['no limit', 'no limit', 'small server', ...limits] as const);
  // One `Promise.all` with no limit is all under way before anything can happen to it.
  const lasts = caller !== 'all at once' || limit !== 'no limit';
  const kinds = ['outage', 'outage', 'hang', 'slowdown'] as const;
  const troubled = lasts && draw.chance(limit === 'no limit' ? 0.6 : 0.2);
  return { caller, limit, incident: troubled ? draw.oneOf(kinds) : undefined, shared };
}

export function jobOf(shape: JobShape, draw: Draws): Job {
  for (;;) {
    const fields = {
      items: draw.chance(0.02) ? draw.count(10_000, 30_000) : draw.count(100, 6000),
      ...CALLERS[shape.caller](draw),
      ...LIMITS[shape.limit](draw),
      ...draw.background(draw.count(5, 10_000), MOST_FAILURES),
    };
    // Live calls take at most half, so a job that takes 1.5 times as long leaves them a margin.
    const liveRate = shape.shared ? capacityOf(job(fields)) * draw.scale(0.05, 0.5) : 0;
    const quiet = job({ ...fields, liveRate: Number(liveRate.toPrecision(2)) });
    const drawn = { ...quiet, incident: shape.incident && incidentIn(quiet, shape.incident, draw) };
    if (isFair(drawn)) return drawn;
  }
}
