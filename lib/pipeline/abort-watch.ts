import { isTimeoutReason } from '../classify/classify.js';
import type { Cancellation, Running } from './scope.js';

/** One listener serves all the calls on a signal: Node warns of a leak beyond ten. */
const watchers = new WeakMap<AbortSignal, Set<Running>>();

export const cancellationBy = ({ reason }: AbortSignal): Cancellation => ({
  reason,
  since: isTimeoutReason(reason) ? Infinity : undefined,
});

function onAbort(this: AbortSignal): void {
  for (const call of watchers.get(this)!) call.cancel(cancellationBy(this));
}

export function watch(signal: AbortSignal, call: Running): void {
  watchers.set(signal, (watchers.get(signal) ?? new Set()).add(call));
  signal.addEventListener('abort', onAbort);
}

export function unwatch(signal: AbortSignal, call: Running): void {
  const calls = watchers.get(signal);
  if (calls?.delete(call) && calls.size === 0) signal.removeEventListener('abort', onAbort);
}
