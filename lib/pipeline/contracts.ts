import type { Ticket } from '../breaker/adaptive/traffic.js';
import type { Breaker } from '../breaker/breaker.js';
import type { LimitTrigger, Permit, Transition } from '../breaker/state.js';
import type { Outcome } from '../options/options.js';
import type { CallSettings } from '../options/schema.js';
import type { Settings } from '../options/settings.js';
import type { Cancellation, Running } from './cancellation.js';
import type { RetryBudget } from './retry-budget.js';
import type { Runtime } from './runtime.js';
import type { Scope } from './scope.js';

/** A policy that may start what is inside it more than once. It keeps nothing between calls. */
export type Stage = (call: Call, sink: Sink) => void;

/** Hears one result, or none if the call is cancelled first. */
export interface Sink {
  settle(result: Result): void;
  /** An attempt has been admitted. */
  started?(): void;
  /** Takes a refusal in place of `settle`, uncounted. */
  refused?(refusal: Refusal): void;
  /** Whether an attempt that would have to wait is refused. */
  readonly impatient?: boolean;
}

export interface Result {
  /** An `answer` is anything that is no failure, such as a thrown 404. */
  readonly kind: 'answer' | 'failure' | 'refusal' | 'fallback';
  readonly threw: boolean;
  readonly value: unknown;
  /** What was thrown, or the wrapper of a failed value. */
  readonly error?: unknown;
  readonly attempt?: Attempt;
}

/** A policy that admits an attempt, refuses it or makes it wait. */
export interface Limiter {
  acquire(attempt: Attempt, now: number): undefined | Refusal | Wait;
  /** The verdict is known. An attempt that did not run is ignored, and has no `startedAt`. */
  settle?(attempt: Attempt, outcome: Outcome): void;
  /** The work has really ended. */
  release?(attempt: Attempt): void;
  /** A stream has given its first item, and its verdict is still to come. */
  answered?(attempt: Attempt): void;
  /** Whether all calls are being held up this long, so that a hedge would only join the queue. */
  queuesFor?(ms: number): boolean;
  changed?(transition: Transition): void;
  configure?(): void;
  /** Whether an attempt keeps this while it asks for a new permit. */
  readonly outlivesPermit?: boolean;
  /** Whether it has no need to see a call that has no timeout. */
  readonly resting?: boolean;
  /** Whether it holds something that evicting its key would lose. */
  readonly busy?: boolean;
  /** Whether the dependency has all that it can take, so that retries and hedges would do harm. */
  readonly limiting?: boolean;
}

export interface Refusal {
  readonly reason: 'open' | 'bulkhead' | 'adaptive' | 'rate-limit';
  /** For a `ThrottledError`: the time until there is room. */
  readonly retryAfterMs?: number;
  /** When a waiting call asks again, unless an attempt ends or the state changes first. */
  readonly askAgainMs?: number;
}

/** Calls `done` later, with nothing to admit. Returns a function that ends the wait. */
export type Wait = (done: (refusal?: Refusal) => void) => () => void;

export interface Call {
  readonly circuit: PipelineCircuit;
  readonly options: CallSettings;
  readonly work: Work;
  readonly answered: boolean;
  /** The scope of the attempt whose work made this call. */
  readonly enclosing: Scope | undefined;
  /** Whether its caller can cancel it by leaving, as with any stream. */
  readonly hasReader: boolean;
  attempts: number;
  waitedMs: number;
  lastError: unknown;
  headStart: HeadStart | undefined;
  launch(attempt: Attempt): void;
  /** Has `running` cancelled with the call. */
  track(running: Running): void;
  cancelRunning(cancellation: Cancellation, spared?: Running): void;
  /** Returns `step`, bound to the caller's async context. */
  bind<Args extends unknown[]>(step: (...args: Args) => void): (...args: Args) => void;
}

export interface Attempt extends Running {
  readonly call: Call;
  readonly scope: Scope;
  readonly number: number;
  /** Whether its sink has heard its result, or never will. */
  readonly answered: boolean;
  readonly cancelled: boolean;
  readonly startedAt?: number;
  /** Since when its dependency has owed it an answer. Infinity while a stream's reader rests. */
  waitingSince: number;
  /** Until its answer, less any stall of the event loop. NaN unless the circuit is `timed`. */
  readonly durationMs: number;
  /** What stands for its failure. */
  readonly error: unknown;
  permit?: Permit;
  ticket?: Ticket;
  /** Ends the work, where that can be done from outside. */
  stop?: () => void;
  /** The work has ended. */
  end(threw: boolean, value: unknown, outcome?: Outcome): void;
  /** The work has given its first value, and goes on. */
  emit(value: unknown, judgedAtEnd: boolean): void;
  /** Its time is up, unless its answer is waiting to be read. */
  expire(timeoutMs: number): void;
  timeOut(timeoutMs: number): Result;
  /** Gives its limiters the verdict, unless they have had one. */
  count(outcome: Outcome): void;
  release(): void;
  /** Hands back all that it holds, and counts nothing. */
  withdraw(): void;
}

/** A first attempt that has started with the breaker's permit alone. */
export interface HeadStart {
  readonly generation: number;
  readonly issuedAt: number;
  readonly serial: number;
  readonly scope?: Scope;
  /** What it has become, once the pipeline has taken over. */
  attempt?: Attempt;
}

/** What work is told of its attempt. */
export interface AttemptFacts {
  readonly number: number;
  readonly scope: Scope | undefined;
}

/** What to run: a method with its instance and arguments, or a function given to `execute`. */
export interface Work {
  readonly self: unknown;
  readonly args: readonly unknown[];
  run(attempt: AttemptFacts): unknown;
}

/** What happened to a call, for the totals and the events. */
export type CallNote =
  | { type: 'refused'; reason: Refusal['reason'] | 'cancelled' }
  | { type: 'timeout'; timeoutMs: number }
  | { type: 'retry'; attempt: number; delayMs: number }
  | { type: 'wait'; reason: Refusal['reason'] }
  | { type: 'hedge'; attempt: number }
  | { type: 'fallback' };

/** What an adaptive circuit lets through. */
export interface Limit {
  /** Calls in flight. With a fraction, the last place is in use for that share of the time. */
  concurrency?: number;
  /** Calls a second. */
  rate?: number;
}

export type LimitChange =
  | { type: 'limited'; trigger: LimitTrigger; reason: string; limit: Limit }
  | { type: 'unlimited'; reason: string; durationMs: number; refused: number };

export interface Fault {
  readonly failureRate: number;
  readonly error: string | object;
  readonly delay: number;
}

/** What a call needs from the circuit that it goes through. */
export interface PipelineCircuit {
  readonly name: string;
  readonly key: string | undefined;
  readonly settings: Settings;
  readonly breaker: Breaker;
  readonly budget: RetryBudget;
  readonly limiters: readonly Limiter[];
  readonly runtime: Runtime;
  readonly fault: Fault | undefined;
  /** Shared by a circuit's keys. */
  readonly crowd: { waiters: number };
  /** Made by the first call that has a `maxWait`. */
  waitingRoom?: { readonly line: { readonly size: number }; wake(): void };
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
  settle(permit: Permit, outcome: Outcome, durationMs: number, failure: unknown): void;
  /** Like `settle`, for a success that began while closed, and quicker. */
  succeeded(generation: number, startedAt: number): void;
  note(note: CallNote): void;
  report(change: LimitChange): void;
  /** Logs a message at most once a minute. */
  warn(message: string): void;
  /** Runs a function of the user's. If it throws, that is logged and the result is `undefined`. */
  safely<T>(what: string, run: () => T): T | undefined;
}
