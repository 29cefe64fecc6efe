import type { Call, Refusal } from '../../pipeline/contracts.js';
import { SHUTDOWN_WAIT } from '../../pipeline/shutdown.js';
import { canBePostponed } from '../fallback.js';

/**
 * In a shutdown, how long a call waits when its queue is not moving. With less, a worker fails more
 * of its backlog, as each refusal makes it take the next job. With more, the shutdown is held up.
 */
const STALLED_WAIT = 1000;

export interface Waiting {
  readonly waitingSince: number;
  readonly predatesShutdown: boolean;
}

/** The time at which a refused call stops waiting, whatever is left of its `maxWait`. */
export function earlyEnd(call: Call, waiter: Waiting, refusal: Refusal): number {
  // A job that waits for one key to recover would hold a worker's slot against all the other keys.
  const keyIsDown = refusal.reason === 'open' && call.circuit.key !== undefined;
  if (keyIsDown && canBePostponed(call)) return -Infinity;

  const { shutdown } = call.circuit.runtime;
  if (!shutdown.begun) return Infinity;
  const since = Math.max(waiter.waitingSince, shutdown.begunAt);
  return Math.min(shutdown.deadlineFor(call, since), since + patienceFor(call, waiter, refusal));
}

function patienceFor({ circuit }: Call, waiter: Waiting, refusal: Refusal): number {
  const open = refusal.reason === 'open';
  const patience = open ? STALLED_WAIT : SHUTDOWN_WAIT;
  const untilRoom = open ? (circuit.retryAfterMs() ?? Infinity) : (refusal.retryAfterMs ?? 0);
  if (untilRoom <= patience) return patience;
  // The wait is known to be in vain, so it only serves to slow down a worker that takes new jobs.
  return waiter.predatesShutdown ? 0 : STALLED_WAIT;
}
