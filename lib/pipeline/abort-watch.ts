import { isTimeoutReason } from '../classify/families/aborts.js';
import { type Cancellation, type Running, spreading } from './cancellation.js';

/** One listener serves all the calls on a signal: Node warns of a leak beyond ten. */
const watches = new WeakMap<AbortSignal, { since: number; members: Set<Running> }>();

/** A deadline is taken to have begun when its signal was first seen. */
export function cancellationBy(signal: AbortSignal): Cancellation {
  const reason: unknown = signal.reason;
  const since = watches.get(signal)?.since ?? performance.now();
  return spreading(reason) ?? { reason, since: isTimeoutReason(reason) ? since : undefined };
}

function onAbort(this: AbortSignal): void {
  const cancellation = cancellationBy(this);
  for (const member of watches.get(this)!.members) member.cancel(cancellation);
}

export function watch(signal: AbortSignal, member: Running): void {
  if (!watches.has(signal)) watches.set(signal, { since: performance.now(), members: new Set() });
  if (watches.get(signal)!.members.add(member).size === 1) {
    signal.addEventListener('abort', onAbort);
  }
}

export function unwatch(signal: AbortSignal, member: Running): void {
  const members = watches.get(signal)?.members;
  if (members?.delete(member) && members.size === 0) signal.removeEventListener('abort', onAbort);
}

const collected = new FinalizationRegistry<[WeakRef<AbortSignal>, Running]>(([held, proxy]) => {
  const signal = held.deref();
  if (signal) unwatch(signal, proxy);
});

/** Like `watch`, for as long as something else keeps `member` alive. */
export function watchWeakly(signal: AbortSignal, member: Running): void {
  const proxy = weakly(new WeakRef(member));
  watch(signal, proxy);
  collected.register(member, [new WeakRef(signal), proxy]);
}

const weakly = (member: WeakRef<Running>): Running => ({
  cancel: (cancellation) => member.deref()?.cancel(cancellation),
});

/** Each lives as long as the signal that it aborts. */
const followers = new WeakMap<AbortSignal, Running[]>();

/**
 * Aborts `controller` with `source`, for as long as anyone holds its signal. On Node 20,
 * `AbortSignal.any` would leak on a source that lives as long as the app.
 */
export function follow(source: AbortSignal, controller: AbortController): void {
  if (source.aborted) return controller.abort(source.reason);
  const follower: Running = { cancel: ({ reason }) => controller.abort(reason) };
  followers.set(controller.signal, [follower, ...(followers.get(controller.signal) ?? [])]);
  watchWeakly(source, follower);
}
