import type { Call, Refusal } from '../contracts.js';
import { SHUTDOWN_WAIT } from '../shutdown.js';
import type { Waiter } from './waiter.js';

/**
 * In a shutdown, how long a call waits where that is likely to be in vain. With less, a worker fails
 * more of its backlog, as each refusal makes it take the next job. With more, the shutdown is held up.
 */
const STALLED_WAIT = 1000;

/**
 * Whether a job is to be postponed without waiting. While it waits for its key, it holds a worker's
 * slot against all the other keys. So none waits for an outage, and half of the slots stay in use.
 */
export function mustFreeItsSlot(
  waiter: Waiter,
  refusal: Refusal,
  waitersOfAllKeys: number,
): boolean {
  const { postponable, circuit, attempts, work } = waiter.applicant.call;
  if (!postponable || circuit.key === undefined) return false;
  if (refusal.reason === 'open' && !circuit.breaker.closed) return true;
  // A job that has run would fail, and not be postponed.
  if (waiter.usedMaxWait || attempts > 0) return false;
  return waitersOfAllKeys + 1 > postponable(work.args[0]) / 2;
}

/**
 * The time at which a call stops waiting, whatever is left of its `maxWait`. `movedAt` is when an
 * attempt of its key last ended.
 */
export function earlyEnd(waiter: Waiter, refusal: Refusal, movedAt: number, now: number): number {
  const { call } = waiter.applicant;
  const { breaker, runtime, running } = call.circuit;
  const { shutdown } = runtime;
  const isOpen = refusal.reason === 'open' && !breaker.closed;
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
