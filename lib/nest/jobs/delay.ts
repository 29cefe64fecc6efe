// A refused job comes back at a random time within a spread that starts when its circuit may next
// admit it. This is exponential backoff with full jitter: the spread is about half the time for
// which the job has been held up, so a job is moved a number of times that is logarithmic in that.
import type { Job } from 'bullmq';
import type { CircuitContext } from '../../pipeline/contracts.js';

/** With less, a backlog churns Redis through every short outage. */
const MIN_SPREAD = 1000;
/** The last job comes back this long after an outage has ended, at the worst. */
const MAX_SPREAD = 5 * 60_000;
/** With more, the last jobs are late after a recovery. With less, they are moved more often. */
const SHARE_OF_OUTAGE = 0.5;
/** A limit has no outage to go by, so the job's own postponements count, to the same effect. */
const GROWTH = 1 + SHARE_OF_OUTAGE / 2;

export function delayFor(job: Job, circuit: CircuitContext, retryAfterMs = 0): number {
  const now = performance.now();
  const outageMs = now - (circuit.breaker.phaseAt(now).incident?.openedAt ?? now);
  // BullMQ 4 does not count starts.
  const timesPostponed = Math.max(0, (job.attemptsStarted ?? 0) - job.attemptsMade - 1);
  const spread = Math.max(outageMs * SHARE_OF_OUTAGE, MIN_SPREAD * GROWTH ** timesPostponed);
  return Math.ceil(retryAfterMs + Math.random() * Math.min(spread, MAX_SPREAD));
}
