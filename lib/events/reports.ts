import type { Breaker } from '../breaker/breaker.js';
import type { CircuitTrigger, Transition } from '../breaker/state.js';
import type { CircuitEvent, CircuitEventBase, CircuitEventOf } from '../types/events.js';
import type { CircuitSnapshot, FailureSummary } from '../types/snapshot.js';

/** `at` is on the wall clock. `isUnknown` is for a real error that no built-in rule knows. */
export type Failure = Omit<FailureSummary, 'at'> & { at: number; isUnknown: boolean };

/** What events are made from. */
interface Source {
  readonly name: string;
  readonly key: string | undefined;
  readonly breaker: Breaker;
  readonly since: number;
  readonly episode?: { readonly openedAt?: number };
  readonly failure?: Failure;
}

export const iso = (wallTime = Date.now()): string => new Date(wallTime).toISOString();

/** From the monotonic clock. */
export const toWallTime = (time: number): number =>
  Math.round(Date.now() - (performance.now() - time));

/** Plain JSON has no `undefined`. */
export function present<T extends object>(fields: T): T {
  const defined = {} as T;
  for (const name in fields) if (fields[name] !== undefined) defined[name] = fields[name];
  return defined;
}

export const eventBase = (
  { name, key }: Pick<Source, 'name' | 'key'>,
  wallTime?: number,
): CircuitEventBase => ({ circuit: name, ...(key !== undefined && { key }), at: iso(wallTime) });

export const actionEvent = (
  target: Pick<Source, 'name' | 'key'>,
  facts: Omit<CircuitEventOf<'action'>, 'type' | keyof CircuitEventBase>,
): CircuitEvent => present({ type: 'action', ...eventBase(target), ...facts });

export const lastFailure = ({ failure }: Source): FailureSummary | undefined =>
  failure && { name: failure.name, message: failure.message, at: iso(failure.at) };

/** A failure that had no part in an opening must not be told as its cause. */
function causedOpening({ failure, episode }: Source, trigger: CircuitTrigger): boolean {
  if (trigger === 'probe') return failure !== undefined && failure.at >= (episode?.openedAt ?? 0);
  return trigger === 'failures-in-a-row' || trigger === 'failure-rate';
}

export function windowCounts({ breaker }: Source): CircuitSnapshot['window'] {
  const { window } = breaker.counts;
  window.expire(performance.now());
  const { calls, failures, slow } = window;
  return { calls, failures, slow, failureRate: calls && (failures * 100) / calls };
}

export function transitionEvent(source: Source, transition: Transition): CircuitEvent {
  const { from, to, trigger, reason, at } = transition;
  const change = { ...eventBase(source, source.since), from: from.state, trigger, reason };
  if (to.state === 'half-open') return { type: 'half-opened', ...change };
  if (to.state === 'open') {
    return present({
      type: 'opened',
      ...change,
      window: windowCounts(source),
      retryAfterMs: source.breaker.override ? undefined : Math.round(to.until - at),
      lastFailure: causedOpening(source, trigger) ? lastFailure(source) : undefined,
    });
  }
  const { openedAt, refused, reopenings } = from.incident!;
  const durationMs = Math.round(at - openedAt);
  return { type: 'closed', ...change, durationMs, refused, failedProbes: reopenings };
}
