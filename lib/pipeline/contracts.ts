import type { Breaker } from '../breaker/breaker.js';
import type { BreakerPermit } from '../breaker/state.js';
import type { CoreCallOptions, CoreSettings } from '../options/core.js';
import type { InEffect, OptionDefinitions } from '../options/definition.js';
import type { Outcome } from '../options/options.js';
import type { CircuitEventBase, CircuitEventOf } from '../types/events.js';
import type { CircuitSnapshot } from '../types/snapshot.js';
import type { Cancellation, Running } from './cancellation.js';
import type { RetryBudget } from './retry-budget.js';
import type { Runtime } from './runtime.js';
import type { Deadline, Scope } from './scope.js';

/** Types with an `Own` parameter also know the options that one policy has defined. */
type NoOptions = Record<never, never>;

/** Gets a call its result, usually by running the stage inside it once or more. */
export type Stage<Own extends OptionDefinitions = NoOptions> = (
  call: Call<Own>,
  sink: Sink,
) => void;

/** Hears one result, however the call ends. A deadline is a failure, and an abort is ignored. */
export interface Sink {
  settle(result: Result): void;
  /** An attempt has been admitted. */
  started?(): void;
  /** Set where the call can do without this attempt, which then never waits for room. */
  readonly optional?: {
    /** Whether it is still of use, once a shared quota has confirmed it. */
    isWanted(): boolean;
    /** Takes the place of `settle`, and nothing is counted. */
    refused(): void;
  };
}

/** How a call, or one attempt of it, has ended. */
export interface Result {
  /** A thrown 404 is a success, and a returned 503 a failure. */
  readonly outcome: Outcome;
  readonly threw: boolean;
  /** What was returned or thrown. */
  readonly value: unknown;
  /** What was thrown, or the wrapper of a failed value. */
  readonly error?: unknown;
  /** Whether a circuit refused it, be it this one or that of a nested call. */
  readonly refused?: boolean;
  /** Whether it is an unrelated call's abort, which says nothing about the dependency. */
  readonly foreign?: boolean;
  /** Absent where the value came from a stage, as a fallback's does. */
  readonly attempt?: Attempt;
}

/** What a resource may know of an attempt that asks for room. */
export interface Ticket {
  readonly attempt: Attempt;
  readonly call: Call;
  /** Whether its call has a `maxWait`. The others are live calls. */
  readonly background: boolean;
  /** Whether its wait has run out, so that a resource which only meant to delay it should not. */
  readonly outOfTime: boolean;
  /** Whether a refusal would only make it wait: a background call, with time left and no hedge. */
  readonly patient: boolean;
  /** Whether it has asked before, and waited since. */
  readonly waiting: boolean;
  /** Whether the work of another attempt on the same key has made it. */
  readonly nested: boolean;
}

/** A bulkhead, a quota or a learned limit. It never holds a call, which is for the queue to do. */
export interface Resource {
  /** Returns nothing if there is room. It spends nothing, as another resource may yet refuse. */
  roomFor(ticket: Ticket, now: number): Refusal | undefined;
  /** Follows at once if all have room. Only a dry run takes `beyondLimit`. */
  take(ticket: Ticket, now: number, beyondLimit: boolean): Permit;
  /** Whether it keeps background calls, with their retries, to what the dependency can take. */
  readonly paces?: boolean;
  /** The calls at once that the user has declared the dependency to take. */
  readonly capacity?: number;
  /** Whether it lets only one call run at a time. */
  readonly isSerial?: boolean;
  /** Whether the dependency has all that it can take, so that retries and hedges would do harm. */
  saturated?(): boolean;
  /** A background call has left without running. */
  gaveUp?(): void;
}

/** What a resource keeps for one attempt. It hears either `record` or `refund`, and then `release`. */
export interface Permit {
  /**
   * For room that is kept elsewhere, which only the last resource may have. Calls `done` later,
   * unless the permit is refunded first.
   */
  confirm?(done: (refusal: Refusal | undefined) => void): void;
  /** A stream has given its first item, and its outcome is still to come. */
  firstItem?(): void;
  record?(outcome: Outcome, error: unknown): void;
  /** The attempt did not run after all. */
  refund?(): void;
  /** The work has really ended, which may be long after its timeout. */
  release?(): void;
}

/** With neither of its times, there is no room until an attempt ends or the state changes. */
export interface Refusal {
  readonly reason: 'open' | 'bulkhead' | 'adaptive' | 'rate-limit';
  /** The time until there is room. It is told to the caller, so it must never be a guess. */
  readonly retryAfterMs?: number;
  /** When a waiter asks again, if not at `retryAfterMs`. It may be a guess, and 0 ends this tick. */
  readonly askAgainMs?: number;
  readonly terms?: QueueTerms;
  /** For an attempt that could never be admitted: the call ends with this, and does not wait. */
  readonly error?: Error;
  /** Added to the message of the caller's error. */
  readonly because?: string;
}

/** How a call may wait for a slot even without a `maxWait`. */
export interface QueueTerms {
  /** How many may wait so. */
  readonly places: number;
  readonly ms: number;
  /** For a nested call: stands for the slot that it waits to borrow. */
  readonly lender?: object;
}

/** What resources and the circuit see of a key's queue. */
export interface KeyQueue {
  /** The calls that wait on the strength of their `maxWait`. */
  readonly waiters: number;
  /** The calls that wait on a bulkhead's terms. */
  readonly queued: number;
  /** Those of them that take one of its `places`, which a nested call does not. */
  readonly placed: number;
  waiting(): CircuitSnapshot['waiting'];
  /** A call that was turned away might be admitted once this tick is over. */
  wake(): void;
  attemptEnded(): void;
  /** Mixes up the waiters that have not been tried yet. */
  shuffle(): void;
  /** Gives free slots to the queued calls at once. */
  handOn(): void;
  /** Has the first that waits for this lender ask with the next `handOn` or `wake`. */
  offer(lender: object): void;
  /** Has all that wait for this lender ask, as their terms have changed. */
  review(lender: object): void;
}

/** A call's own options laid over its circuit's, and the stages that they switch on. */
export type CallOptions = CoreCallOptions & { readonly stages: Stage };

export interface CallPlan {
  /** What the call sets itself, and does not take from its circuit. */
  readonly own: { readonly cooperative?: boolean };
  optionsUnder(settings: CoreSettings): CallOptions;
}

export interface Call<Own extends OptionDefinitions = NoOptions> {
  readonly circuit: CircuitContext<Own>;
  readonly options: CallOptions & InEffect<Own, 'call'>;
  readonly work: Work;
  /** Whether its caller has been given a result. */
  readonly answered: boolean;
  /** Set once it is cancelled, after which a stage starts nothing more. */
  readonly cancellation: Cancellation | undefined;
  /** The scope of the attempt whose work made this call. */
  readonly enclosing: Scope | undefined;
  /** Whether anything but a timeout can cancel its attempts, which then need their own signal. */
  cancellable: boolean;
  /** Whether a cancellation waits for its work to end. */
  readonly cooperative: boolean;
  /** Whether it may be one statement of a transaction that an enclosing call holds. */
  readonly inTransaction: boolean;
  /** Whether it is cooperative and its work is under way, so that it cannot be answered yet. */
  awaitsWork: boolean;
  /** When it gives up in favour of its fallback, ahead of an enclosing timeout. */
  cutoff: Deadline | undefined;
  /** Whether it has a `maxWait`, so that a refusal only makes it wait. */
  background: boolean;
  /** For a background call: whether a shutdown had begun before it. */
  cameInShutdown: boolean;
  /** What was left of its `maxWait` when it last waited. */
  waitLeft: number;
  /** What each attempt takes of a weighted quota. */
  cost: number;
  /**
   * Set for a background call whose fallback puts a refused job back for later, and so loses no
   * work. It gives the number of jobs that the job's worker runs at once.
   */
  postponable: ((job: unknown) => number) | undefined;
  attempts: number;
  /** The most that it may make one after another. */
  attemptsAllowed: number;
  lastError: unknown;
  launch(attempt: Attempt): void;
  cancel(cancellation: Cancellation): void;
  /** Cancels it for a deadline of its own, which its stages hear of as a failure. */
  expire(cancellation: Cancellation): void;
  /** Has `running` cancelled with the call. */
  track(running: Running): void;
  cancelRunning(cancellation: Cancellation, spared?: Running): void;
  /** For whoever held the call as it was cancelled: tells `sink`. */
  passOnCancellation(sink: Sink): void;
  /** Tells `sink` how cancelled work has ended. */
  passOnLateResult(sink: Sink, result: Result): void;
  /** Remembers the caller's async context, which must be the present one the first time. */
  keepContext(): void;
  /** Runs a step in the caller's async context, if that was kept. */
  inContext(step: () => void): void;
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
  /** Since when its dependency has owed it an answer. Infinity while a stream's reader rests. */
  waitingSince: number;
  /** Ends the work, where that can be done from outside. */
  stop?: () => void;
  /** Starts the work. */
  launch(): void;
  /** The work has ended. */
  end(threw: boolean, value: unknown): void;
  /** The work has given its first value, and goes on. */
  emit(value: unknown, judgedAtEnd: boolean): void;
  timeOut(timeoutMs: number): Result;
  /** Tells the breaker and the resources its outcome, unless they have heard one. */
  record(outcome: Outcome): void;
  release(): void;
  /** Hands back all that it holds, and counts nothing. */
  withdraw(): void;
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
  /** The caller's own. */
  readonly signal: AbortSignal | undefined;
  run(attempt: AttemptFacts): unknown;
}

/** A call that starts when its answer is read, through the circuit that is right at that moment. */
export interface LazyCall {
  circuit(): CircuitContext;
  readonly plan: CallPlan;
  readonly work: Work;
}

/** Events, without the fields that their circuit adds. */
type Facts<Event> = Event extends unknown ? Omit<Event, keyof CircuitEventBase> : never;

export type CallNote = Facts<
  CircuitEventOf<'refused' | 'timeout' | 'retry' | 'wait' | 'hedge' | 'fallback'>
>;
export type LimitChange = Facts<CircuitEventOf<'limited' | 'unlimited'>>;
export type Limit = NonNullable<CircuitSnapshot['limit']>;

export interface Fault {
  readonly failureRate: number;
  readonly error: string | object;
  readonly delay: number;
}

/** An attempt as its circuit counts it. */
export interface Timed {
  /** The time that the dependency took to answer. Asked for only if needed, as clocks are slow. */
  durationMs(): number;
}

/** What a call and its policies need from the circuit, or the key, that it goes through. */
export interface CircuitContext<Own extends OptionDefinitions = NoOptions> {
  readonly name: string;
  readonly key: string | undefined;
  /** The named circuit itself, for what its keys share. */
  readonly root: CircuitContext;
  readonly settings: CoreSettings & InEffect<Own, 'circuit'>;
  readonly breaker: Breaker;
  readonly budget: RetryBudget;
  readonly resources: readonly Resource[];
  /** Absent until a call has had to wait. */
  queue: KeyQueue | undefined;
  /** Calls that have begun and not ended, waiting ones too. */
  inFlight: number;
  /** The attempts that have been admitted, and have no outcome yet. */
  running: number;
  /** Whether any resource `paces`. */
  readonly paced: boolean;
  readonly runtime: Runtime;
  readonly fault: Fault | undefined;
  /** Tells the fleet that a probe has been let through. */
  readonly observer?: { probing(): void };

  /** This key's instance of a class, made at its first use. It may implement `PolicyState`. */
  stateOf<State extends object>(Kind: new (circuit: CircuitContext<Own>) => State): State;
  /** Whether any resource says so, outside a dry run. */
  saturated(): boolean;
  /** The time until the next probe, or nothing while forced open. */
  retryAfterMs(): number | undefined;
  /** A call that can wait has come. A job has no other limit, so a classic circuit paces it too. */
  expectWaiters(): void;
  callEnded(): void;
  record(permit: BreakerPermit, outcome: Outcome, error: unknown, attempt: Timed): void;
  note(note: CallNote): void;
  report(change: LimitChange): void;
  /** Logs a message at most once a minute, with the error and its stack if one is given. */
  warn(message: string, error?: unknown): void;
  /** Runs a function of the user's. If it throws, that is logged and the result is `undefined`. */
  safely<T>(what: string, run: () => T): T | undefined;
}
