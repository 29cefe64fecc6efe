// A lifted kill switch can free the waiters of thousands of keys at once, and to start all their work
// could hold the event loop for seconds. So all queues share one slice of each turn of the loop.
import { detached } from '../scope.js';
import { onRealTimers } from '../timers.js';

/** With more, requests would be held up behind a backlog's start. With less, it would start slowly. */
const SLICE_MS = 50;

let endsAt: number | undefined;
const deferred: (() => void)[] = [];

/** The first to ask begins the slice. */
export function isSliceSpent(): boolean {
  if (!onRealTimers()) return false;
  const now = performance.now();
  if (endsAt === undefined) {
    endsAt = now + SLICE_MS;
    detached(() => setTimeout(nextSlice, 0));
  }
  return now > endsAt;
}

/** For whoever has found the slice spent. Steps run in the order in which they were put off. */
export function inLaterSlice(step: () => void): void {
  deferred.push(step);
}

function nextSlice(): void {
  endsAt = undefined;
  let done = 0;
  while (done < deferred.length && !isSliceSpent()) deferred[done++]!();
  deferred.splice(0, done);
}
