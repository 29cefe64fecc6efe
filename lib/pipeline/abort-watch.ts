export interface Cancellable {
  cancel(reason: unknown): void;
}

/** One listener serves all the calls on a signal: Node warns of a leak beyond ten. */
const watchers = new WeakMap<AbortSignal, Set<Cancellable>>();

function onAbort(this: AbortSignal): void {
  for (const call of watchers.get(this)!) call.cancel(this.reason);
}

export function watch(signal: AbortSignal, call: Cancellable): void {
  const calls = watchers.get(signal) ?? new Set();
  watchers.set(signal, calls.add(call));
  signal.addEventListener('abort', onAbort);
}

export function unwatch(signal: AbortSignal, call: Cancellable): void {
  const calls = watchers.get(signal);
  if (calls?.delete(call) && calls.size === 0) signal.removeEventListener('abort', onAbort);
}
