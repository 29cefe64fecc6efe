import type { CircuitState } from '../breaker/state.js';

/** A circuit at one moment, as plain JSON. */
export interface CircuitSnapshot {
  name: string;
  /** The key, on a keyed circuit. */
  key?: string;
  state: CircuitState;
  /** When the state began, as an ISO string. */
  since: string;
  /** When the present outage began, as an ISO string. Probes do not move it. Absent while closed. */
  openedAt?: string;
  /** Set by `forceOpen` or `forceClosed`, until `reset`. */
  override?: 'open' | 'closed';
  /** Why the circuit opened, or why it is forced. */
  reason?: string;
  /** The time until the next probe: 0 while half-open, and absent while closed or forced. */
  retryAfterMs?: number;
  /**
   * What an adaptive circuit lets through while it is limited: calls in flight, calls a second, or
   * both. With a fraction of a call, the last place is in use for that share of the time.
   */
  limit?: { concurrency?: number; rate?: number };
  /** What the rules look at. `failureRate` is a percentage. */
  window: { calls: number; failures: number; slow: number; failureRate: number };
  /** Never reset. A named circuit's totals include those of its keys. */
  totals: CircuitTotals;
  lastFailure?: FailureSummary;
  /** A named circuit's load includes that of its keys. */
  bulkhead?: { active: number; queued: number };
  /**
   * Present while calls wait for their turn: how many, how long the oldest has waited, and what
   * holds it back. A named circuit's calls include those of its keys.
   */
  waiting?: {
    calls: number;
    longestMs: number;
    reason: 'open' | 'bulkhead' | 'adaptive' | 'rate-limit';
  };
  /**
   * One item for each window of `rateLimit`. `used` is what the last `perMs` have taken of `limit`:
   * attempts, or their cost in a `weighted` window. A `shared` window holds for the whole fleet.
   */
  quota?: { limit: number; perMs: number; used: number; weighted: boolean; shared: boolean }[];
  /** Set by `inject`, until it ends. `failureRate` is a percentage, and `until` an ISO string. */
  fault?: { failureRate: number; delayMs: number; until: string };
  /**
   * `open` counts the keys that are open or half-open. Those that a trip or the fleet opened are
   * `awaitingCall` instead once their wait is over, unless a probe fails. An adaptive circuit adds
   * `limited`.
   */
  keys?: { total: number; open: number; awaitingCall?: number; limited?: number };
}

/** Counts since the app started. Each attempt counts, and a timeout is also a failure. */
export interface CircuitTotals {
  successes: number;
  failures: number;
  ignored: number;
  refused: number;
  timeouts: number;
  retries: number;
  fallbacks: number;
}

/** All that a circuit keeps of an error, since the whole may hold a caller's credentials. */
export interface FailureSummary {
  name: string;
  /** At most 200 characters. */
  message: string;
  at: string;
}
