import type { Breaker } from '../breaker/breaker.js';
import type { Permit } from '../breaker/state.js';
import type { Outcome } from '../options/options.js';
import type { RetrySettings } from '../options/schema.js';
import type { Settings } from '../options/settings.js';
import type { Bulkhead } from './bulkhead.js';
import type { RetryBudget } from './retry.js';

/** What happened to a call, for the totals and the events. */
export type CallNote =
  | { type: 'refused'; reason: 'open' | 'bulkhead' }
  | { type: 'timeout'; timeoutMs: number }
  | { type: 'retry'; attempt: number; delayMs: number }
  | { type: 'fallback' };

/** What a call needs from the circuit that it goes through. */
export interface Gate {
  readonly name: string;
  readonly key: string | undefined;
  readonly settings: Settings;
  readonly breaker: Breaker;
  readonly budget: RetryBudget;
  /** Absent unless one is configured. */
  readonly bulkhead: Bulkhead | undefined;
  /** Whether anything wants to know how long calls take. */
  readonly timed: boolean;

  /** The time until the next probe, or nothing while forced open. */
  retryAfterMs(): number | undefined;
  callStarted(): void;
  callEnded(): void;
  /** Asks the fleet whether a probe may go. Without an answer to wait for, it may. */
  lease(probe: Permit): Promise<boolean> | boolean;
  /** Hands back a permit whose work did not run. */
  release(permit: Permit): void;
  /** `startedAt` is NaN for a call that began while nothing was timed. */
  settle(permit: Permit, outcome: Outcome, startedAt: number, failure: unknown): void;
  note(note: CallNote): void;
  /** Runs a function of the user's. If it throws, that is logged and the result is `undefined`. */
  safely<T>(what: string, run: () => T): T | undefined;
}

/** The options of one call. What it leaves out comes from the circuit. */
export interface Plan {
  readonly timeout?: number | false;
  readonly retry?: RetrySettings | false;
  readonly fallback?: (this: unknown, error: unknown, ...args: unknown[]) => unknown;
  readonly fallbackIf?: (error: unknown) => boolean;
  readonly signal?: AbortSignal;
}
