import type { CircuitState, CircuitTrigger, LimitTrigger } from '../breaker/state.js';
import type { CircuitSnapshot, FailureSummary } from './snapshot.js';

/** What a person can do to a circuit. */
export type CircuitAction =
  'trip' | 'force-open' | 'force-closed' | 'reset' | 'probe-now' | 'configure' | 'inject';

/** The fields of every event but `store`. */
export interface CircuitEventBase {
  circuit: string;
  /** The key, on a keyed circuit. */
  key?: string;
  /** An ISO string. */
  at: string;
}

/** The fields of every change of state. */
export interface StateChangeEvent extends CircuitEventBase {
  from: CircuitState;
  /** The cause, for programs. */
  trigger: CircuitTrigger;
  /** The cause, for people. */
  reason: string;
}

/** Something that happened, as plain JSON. */
export type CircuitEvent =
  | (StateChangeEvent & {
      type: 'opened';
      window: CircuitSnapshot['window'];
      retryAfterMs?: number;
      lastFailure?: FailureSummary;
    })
  | (StateChangeEvent & { type: 'half-opened' })
  | (StateChangeEvent & {
      type: 'closed';
      /** The length of the whole outage. */
      durationMs: number;
      refused: number;
      failedProbes: number;
    })
  | (CircuitEventBase & {
      type: 'limited';
      /** The cause, for programs. */
      trigger: LimitTrigger;
      /** The cause, for people. */
      reason: string;
      /** As it came on. The snapshot has the present one. */
      limit: NonNullable<CircuitSnapshot['limit']>;
    })
  | (CircuitEventBase & {
      type: 'unlimited';
      reason: string;
      durationMs: number;
      /** In a dry run, the calls that it would have refused. */
      refused: number;
    })
  | (CircuitEventBase & {
      type: 'action';
      action: CircuitAction;
      reason?: string;
      /** Who took it, as the admin module's `actor` names them. */
      actor?: string;
      /** What `configure` or `inject` was given, as text. */
      options?: string;
      /** What `inject` was given. */
      fault?: CircuitSnapshot['fault'];
      /** The instance that took the action, if it was another. */
      instance?: string;
    })
  | (CircuitEventBase & {
      type: 'refused';
      /** `cancelled` is for a call that was cancelled before it started. */
      reason: 'open' | 'bulkhead' | 'adaptive' | 'rate-limit' | 'cancelled';
    })
  | (CircuitEventBase & { type: 'timeout'; timeoutMs: number })
  | (CircuitEventBase & {
      type: 'retry';
      /** The one to come. */ attempt: number;
      delayMs: number;
      /** What the last attempt failed with. It is not enumerable, so a logged event leaves it out. */
      error: unknown;
    })
  | (CircuitEventBase & {
      type: 'wait';
      /** What would have refused the call. */ reason:
        'open' | 'bulkhead' | 'adaptive' | 'rate-limit';
    })
  | (CircuitEventBase & { type: 'hedge'; /** The one that has started. */ attempt: number })
  | (CircuitEventBase & {
      type: 'fallback';
      /** The failure or refusal that it answers for. It is not enumerable, as in a `retry` event. */
      error: unknown;
    })
  | { type: 'store'; at: string; status: 'up' | 'down'; reason?: string };

/** The event of one type. */
export type CircuitEventOf<Type extends CircuitEvent['type']> = Extract<
  CircuitEvent,
  { type: Type }
>;

/** An opening, a closing, a limit, a manual action, or a count of the keys in a flood. */
export type HistoryEntry = (
  | CircuitEventOf<'opened' | 'closed' | 'limited' | 'unlimited' | 'action'>
  | (CircuitEventBase & {
      type: 'keys';
      opened: number;
      closed: number;
      /** The first of those that opened. */
      keys?: string[];
    })
) & {
  /** The brief openings or limits of an adaptive circuit that were left out before this one. */
  unlisted?: number;
  /** The instance that wrote the entry, where there is a store. */
  instance?: string;
  /** The same on every instance's openings and closings in one outage of a fleet. */
  outage?: string;
  /** On the opening of a whole fleet: the instances that had opened it themselves. */
  instances?: string[];
};

/** Narrows `history()`. */
export interface HistoryQuery {
  /**
   * Only this circuit's entries.
   * @defaultValue every circuit's
   */
  circuit?: string;
  /**
   * At most this many, from 1 to 1000.
   * @defaultValue 1000, which is all that is kept
   */
  limit?: number;
}
