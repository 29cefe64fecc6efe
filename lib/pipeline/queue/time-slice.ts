import { onRealTimers } from '../timers.js';

/** With more, requests would be held up behind a backlog's start. With less, it would start slowly. */
const SLICE_MS = 50;

let endsAt: number | undefined;

/**
 * Whether waiters have had their share of this turn of the event loop. A lifted kill switch can
 * free thousands of keys at once, so the share is for all queues together.
 */
export function isSliceSpent(): boolean {
  if (!onRealTimers()) return false;
  const now = performance.now();
  if (endsAt === undefined) {
    endsAt = now + SLICE_MS;
    setTimeout(() => (endsAt = undefined), 0).unref();
  }
  return now > endsAt;
}
