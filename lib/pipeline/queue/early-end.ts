import type { Call, Refusal } from '../contracts.js';
import { SHUTDOWN_WAIT } from '../shutdown.js';
import type { Waiter } from './waiter.js';

/**
 * In a shutdown, how long a call waits where that is likely to be in vain. With less, a worker fails
 * more of its backlog, as each refusal makes it take the next job. With more, the shutdown is held up.
 */
const STALLED_WAIT = 1000;

/**
 * The time at which a call stops waiting, whatever is left of its `maxWait`. `movedAt` is when an
 * attempt of its key last ended.
 */
export function earlyEnd(waiter: Waiter, refusal: Refusal, movedAt: number, now: number): number {
  const { call } = waiter.applicant;
  const { key, breaker, runtime, running } = call.circuit;
  const { shutdown } = runtime;
  const isOpen = refusal.reason === 'open' && !breaker.closed;
  // A job that waits for one key to recover would hold a worker's slot against all the other keys.
  if (isOpen && key !== undefined && call.postponable) return -Infinity;
  if (!shutdown.begun) return Infinity;

  const inVain = isOpen ? !probesSoon(call) : (refusal.retryAfterMs ?? 0) > SHUTDOWN_WAIT;
  if (call.cameInShutdown) {
    const patience = isOpen || inVain ? STALLED_WAIT : SHUTDOWN_WAIT;
    return Math.min(waiter.since + patience, shutdown.deadlineFor(call, waiter.since));
  }
  if (isOpen) {
    const openedAt = breaker.phaseAt(now).incident?.openedAt ?? now;
    return inVain ? -Infinity : Math.max(shutdown.begunAt, openedAt) + STALLED_WAIT;
  }
  // A backlog goes on for as long as it moves.
  if (running > 0) return Infinity;
  if (refusal.retryAfterMs !== undefined) return inVain ? -Infinity : Infinity;
  return Math.max(shutdown.begunAt, movedAt) + SHUTDOWN_WAIT;
}

const probesSoon = ({ circuit }: Call): boolean =>
  (circuit.retryAfterMs() ?? Infinity) <= STALLED_WAIT;
