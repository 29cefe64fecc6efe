import type { Incident } from '../breaker/state.js';
import type { SharedPartition } from '../circuits/store.js';

/** Two sick instances and then a healthy one take their turns within two cycles. */
const TURNS_PER_CYCLE = 1.5;
/** Also bounds how often an instance asks. */
export const MIN_GAP = 130;
const MIN_PATIENCE = 500;
const PATIENCE_IN_FAILURES = 1.25;

/** What an instance puts up with from the fleet. It follows from how it would probe alone. */
export interface Pace {
  /** Its own wait after a failure. */
  readonly wait: number;
  /** The time from one of its probes to the next: the failure, the wait, and the next call. */
  readonly cycle: number;
  /** How long another's turn may hold it back. */
  readonly gap: number;
  /** How long another's probe may go unanswered. */
  readonly patience: number;
}

export function paceOf(partition: SharedPartition, incident: Incident): Pace {
  const { startedAt, calls } = incident;
  const age = performance.now() - startedAt;
  const wait = waitAt(age, partition);
  const failureMs = partition.failureMs();
  // An adaptive circuit does not wait for a probe's answer.
  const alone = (partition.probesOverlap() ? 0 : failureMs) + wait + age / Math.max(calls, 1);
  const cycle = Math.max(MIN_GAP * TURNS_PER_CYCLE, alone);
  return {
    wait: Math.max(MIN_GAP, wait),
    cycle,
    gap: Math.ceil(cycle / TURNS_PER_CYCLE),
    patience: Math.ceil(Math.max(MIN_PATIENCE, failureMs * PATIENCE_IN_FAILURES)),
  };
}

/**
 * A growing wait counts an instance's own probes, which are few in a fleet, so it is worked out
 * from the outage's age. The divisor keeps it below what it would have been two cycles ago.
 */
function waitAt(age: number, partition: SharedPartition): number {
  const { openDuration } = partition.settings();
  if (typeof openDuration !== 'object') return partition.ownWait();
  const { initial, factor, max } = openDuration;
  return Math.min(max, Math.max(initial, (initial + age * (factor - 1)) / (3 * factor - 2)));
}
