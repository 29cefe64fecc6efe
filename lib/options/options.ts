/** Milliseconds, or a text such as `'250ms'`, `'2s'` or `'5 minutes'`. */
export type Duration = number | string;

/** A number, or its text as read from the environment. */
export type Numeric = number | string;

/** A boolean, or `'true'` or `'false'` as read from the environment. */
export type Flag = boolean | string;

/**
 * What an attempt counts as. An ignored one says nothing about the dependency. Nor does a retryable
 * one, such as a deadlock, but it is retried, outside the retry budget, and gets the fallback.
 */
export type Outcome = 'success' | 'failure' | 'ignored' | 'retryable';

/** How a circuit decides. Each option replaces the one in `defaults` whole. */
export interface CircuitOptions {
  /**
   * Learns when to open and how much the dependency can take, and refuses the rest. It needs no
   * `timeout`. Naming a classic rule, which is any option from `failureThreshold` to
   * `successThreshold`, switches it off, unless it is `true`. Calls that can wait are paced unless
   * it is `false`.
   * @defaultValue `true`, unless a classic rule is named
   */
  adaptive?: Flag;
  /**
   * Opens at this many failures in a row. `false` switches the rule off.
   * @defaultValue 10 on a classic circuit, unless `failureRateThreshold` is set
   */
  failureThreshold?: Numeric | false;
  /**
   * Opens when this percentage of the window, or more, has failed. `false` switches the rule off.
   * @defaultValue 50 on a classic circuit, unless `failureThreshold` is set
   */
  failureRateThreshold?: Numeric | false;
  /**
   * The calls that rates are taken over: the last so many, or those of the last while.
   * @defaultValue `{ type: 'count', size: 100 }`
   */
  slidingWindow?: { type: 'count'; size: Numeric } | { type: 'time'; size: Duration };
  /**
   * No rate is judged on fewer calls.
   * @defaultValue 20, or the count window's size if smaller
   */
  minimumCalls?: Numeric;
  /**
   * A call that takes longer is slow, failed or not.
   * @defaultValue `false`
   */
  slowCallDuration?: Duration | false;
  /**
   * Opens when this percentage of the window, or more, was slow.
   * @defaultValue 50
   */
  slowCallRateThreshold?: Numeric;
  /**
   * The wait before a probe: `'auto'` (1 to 60 s, from the outage's age and traffic), a fixed
   * duration, or one that grows by `factor` (default 2) with each failed probe.
   * @defaultValue `'auto'` on a classic circuit. An adaptive one chooses its own wait.
   */
  openDuration?: Duration | { initial: Duration; max: Duration; factor?: Numeric };
  /**
   * Probes in flight at once. Other calls are refused.
   * @defaultValue 1, or 100 with the wait of `adaptive`, which spaces them out
   */
  halfOpenMaxCalls?: Numeric;
  /**
   * Successful probes that close the circuit. One failed or slow probe reopens it.
   * @defaultValue 3
   */
  successThreshold?: Numeric;
  /**
   * A probe silent for this long gives its place to another. Its result still counts.
   * @defaultValue `'30s'`
   */
  probeTimeout?: Duration;
  /**
   * Says what a thrown error counts as, or returns `undefined` for the default.
   * @defaultValue a failure, but for the caller's own mistakes, aborts and conflicts
   */
  classifyError?: (error: any) => Outcome | undefined;
  /**
   * Says what a returned value counts as, or returns `undefined` for the default.
   * @defaultValue a success, but for a `Response` with 5xx, 408 or 429
   */
  classifyResult?: (result: any) => Outcome | undefined;
  /**
   * Limits the calls in flight, for each key on its own.
   * @defaultValue `false`
   */
  bulkhead?: BulkheadOptions | false;
  /**
   * A quota for each key: one window, or a list of up to 8 that must all have room.
   * @defaultValue `false`
   */
  rateLimit?: RateLimitWindow | readonly RateLimitWindow[] | false;
  /**
   * Limits retries and hedges. Each call earns `ratio` of a retry and every 10 s earn one, up to
   * `burst`. A retry that succeeds costs nothing.
   * @defaultValue `{ ratio: 0.1, burst: 10 }`
   */
  retryBudget?: { ratio?: Numeric; burst?: Numeric } | false;
  /**
   * Keyed circuits kept, besides those that have calls or use of a quota. Beyond it the least
   * recently used go, stale and idle ones first.
   * @defaultValue 1000
   */
  maxKeys?: Numeric;
  /**
   * Whether being open fails the health check.
   * @defaultValue `false`
   */
  critical?: Flag;
  /**
   * `false` is a dry run: the circuit counts, opens and reports, but only `forceOpen` refuses. Calls
   * with a `maxWait` are still paced.
   * @defaultValue `true`
   */
  enforce?: Flag;
  /**
   * The limit for each attempt. Without one, a caller waits for as long as the work takes, and only
   * an adaptive circuit sees a hang. `false` means none, on purpose. A call's own setting wins over
   * its circuit's.
   * @defaultValue none
   */
  timeout?: Duration | false;
  /**
   * Repeats failed attempts. A call's own setting wins over its circuit's. A route handler for POST
   * or PATCH is repeated only by its own.
   * @defaultValue `false`
   */
  retry?: RetryOptions | Flag;
  /**
   * A stream's longest wait for an item after its first. With it, an Observable is judged at its
   * end. A call's own setting wins over its circuit's.
   * @defaultValue `false`
   */
  idleTimeout?: Duration | false;
  /**
   * How long a call that would be refused waits for its turn. A call's own setting wins over its
   * circuit's.
   * @defaultValue `false`
   */
  maxWait?: Duration | false;
  /**
   * Runs outside any enclosing call, which then cannot cancel it. A call's own setting wins over
   * its circuit's.
   * @defaultValue `false`
   */
  detached?: Flag;
  /**
   * A timeout or any other cancellation aborts the signal, but the caller waits until the work has
   * ended, and gets its result if it succeeds. This is the safe choice for a transaction. It cannot
   * be combined with `hedge`. A call's own setting wins over its circuit's.
   * @defaultValue `false`, or `true` for a call that is nested in a cooperative one and does not hedge
   */
  cooperative?: Flag;
}

/** A limit on calls in flight, with a first-in, first-out queue. */
export interface BulkheadOptions {
  /** Calls that may run at once. Required. */
  maxConcurrent: Numeric;
  /**
   * Calls that may wait for a slot without a `maxWait`.
   * @defaultValue 0
   */
  maxQueue?: Numeric;
  /**
   * How long a call may wait.
   * @defaultValue `'10s'`
   */
  queueTimeout?: Duration;
}

/** One window of a quota. No span of `per` holds more than `limit`. */
export interface RateLimitWindow {
  /** Attempts, or the sum of their costs in a `weighted` window. Required. */
  limit: Numeric;
  /** The length of the window. Required. */
  per: Duration;
  /**
   * Counts each attempt's `cost`, such as its tokens.
   * @defaultValue `false`
   */
  weighted?: Flag;
  /**
   * Holds for the whole fleet, and not for each instance. It needs a store.
   * @defaultValue `false`
   */
  shared?: Flag;
}

/** How failed attempts are repeated. */
export interface RetryOptions {
  /**
   * Attempts in all, the first included.
   * @defaultValue 3
   */
  attempts?: Numeric;
  /**
   * The wait after the first attempt. Or a function that gives each wait exactly, with no `factor`
   * or jitter, or `undefined` for the default. `attempt` is the one that failed, from 1. A longer
   * hint such as `Retry-After` wins over either.
   * @defaultValue `'200ms'`
   */
  delay?: Duration | ((error: any, attempt: number) => Duration | undefined);
  /**
   * The longest wait. A `Retry-After` beyond it ends the retries.
   * @defaultValue `'10s'`, or `delay` if that is longer
   */
  maxDelay?: Duration;
  /**
   * What each wait is multiplied by.
   * @defaultValue 2
   */
  factor?: Numeric;
  /**
   * Whether to wait a random share of the delay, so that callers spread out.
   * @defaultValue `true`
   */
  jitter?: Flag;
  /**
   * Narrows what is retried. `attempt` is the one that failed, from 1.
   * @defaultValue every failure and retryable attempt
   */
  retryIf?: (error: any, attempt: number) => boolean;
}

/** When a slow attempt gets a rival. Only for what is safe to do twice. */
export interface HedgeOptions {
  /** The wait before each further attempt, or `'auto'`: the recent 95th percentile. Required. */
  delay: Duration;
  /**
   * Attempts in all, the first included, from 2 to 10.
   * @defaultValue 2
   */
  attempts?: Numeric;
}

/** What `inject` does to a circuit's attempts. */
export interface FaultOptions {
  /**
   * The percentage of attempts that fail, without running their work.
   * @defaultValue 100, or 0 with a `delay` and no `error`
   */
  failureRate?: Numeric;
  /**
   * What they throw, or its message.
   * @defaultValue an error named `InjectedFault`
   */
  error?: object | string;
  /**
   * How long every attempt lags, inside its timeout.
   * @defaultValue 0
   */
  delay?: Duration;
  /** How long the fault lasts, up to an hour. Required. */
  duration: Duration;
}

/** What can be set for one call, through the decorator or `execute`. */
export interface CallOptions extends Pick<
  CircuitOptions,
  'timeout' | 'retry' | 'idleTimeout' | 'maxWait' | 'detached' | 'cooperative'
> {
  /**
   * Starts another attempt if none has answered after a delay. The first success wins.
   * @defaultValue `false`
   */
  hedge?: HedgeOptions | false;
  /**
   * Narrows what the fallback covers.
   * @defaultValue every failure, retryable attempt and refusal
   */
  fallbackIf?: (error: any) => boolean;
}

/** The options of `execute`, `execute$` and `stream`. */
export interface ExecuteOptions<Fallback = never> extends CallOptions {
  /**
   * Cancels the call, which then rejects with the signal's reason.
   * @defaultValue none
   */
  signal?: AbortSignal;
  /**
   * Answers in place of a failure or a refusal.
   * @defaultValue none
   */
  fallback?: (error: unknown) => Fallback;
  /**
   * What each attempt takes of a `weighted` window of `rateLimit`.
   * @defaultValue 1
   */
  cost?: Numeric;
}

/** The options of `@CircuitBreaker()`. */
export interface CircuitBreakerOptions<
  Method extends string = string,
  Args extends any[] = any[],
  Result = unknown,
>
  extends CircuitOptions, CallOptions {
  /**
   * The circuit's name, of 1 to 200 characters.
   * @defaultValue `Class.method`, or `Class` on a class
   */
  name?: string;
  /**
   * Answers in place of a failure or a refusal: a method's name, or a function. It is called on
   * the instance, as `(error, ...args)`.
   * @defaultValue none
   */
  fallback?: Method | ((this: any, error: any, ...args: Args) => Result);
  /**
   * Picks a circuit per tenant, host or shard from the method's arguments. A call whose key is
   * `undefined` or `null` uses the named circuit itself.
   * @defaultValue none
   */
  key?: (this: any, ...args: any[]) => unknown;
  /**
   * What each attempt takes of a `weighted` window of `rateLimit`: a number, or a function of the
   * method's arguments, which runs once for a call.
   * @defaultValue 1
   */
  cost?: Numeric | ((this: any, ...args: any[]) => number);
  /**
   * Picks the caller's own signal from the method's arguments, which then cancels the call.
   * @defaultValue none
   */
  signal?: (this: any, ...args: any[]) => AbortSignal | null | undefined;
  /**
   * What the method returns, where that cannot be told without running it.
   * @defaultValue told from `async`, the return type or an earlier result
   */
  returns?: 'promise' | 'observable' | 'iterable';
}
