import { HttpException } from '@nestjs/common';

/** Says which call an error belongs to. */
export interface CircuitErrorOptions {
  /** The key, on a keyed circuit. */
  key?: string;
  /** The last real error of this same call, if it had one. */
  cause?: unknown;
}

/**
 * The base of this library's errors. Message and response body reach clients, so they hold
 * neither the circuit's name nor a key.
 */
export abstract class CircuitError<Code extends string = string> extends HttpException {
  /** What happened, for programs and clients. */
  declare readonly code: Code;
  /** The circuit's name. */
  declare readonly circuit: string;
  /** The key, on a keyed circuit. */
  declare readonly key?: string;
  /** The time until it is worth calling again, where a refusal knows that. */
  declare readonly retryAfterMs?: number;
  /** Which call was refused, for `postponeJob`. A `WeakMap` would make each refusal slower. */
  #note: unknown;

  protected constructor(
    body: { statusCode: number; code: Code; message: string },
    circuit: string,
    { key, cause }: CircuitErrorOptions,
  ) {
    // A stack would show only our own frames, and cost more than the rest of a refusal.
    const { stackTraceLimit } = Error;
    Reflect.set(Error, 'stackTraceLimit', 0);
    super(body, body.statusCode);
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    this.code = body.code;
    this.circuit = circuit;
    this.key = key;
    this.cause = cause;
  }

  /** @internal */
  static noteOf(error: object): unknown {
    return #note in error ? error.#note : undefined;
  }

  /** @internal */
  static setNote(error: object, note: unknown): void {
    if (#note in error) error.#note = note;
  }
}

/** The circuit refused the call, which did not run. Answers 503. */
export class CircuitOpenError extends CircuitError<'CIRCUIT_OPEN'> {
  /** The time until the next probe: 0 while half-open, and absent while forced open. */
  declare readonly retryAfterMs?: number;

  constructor(circuit: string, options: CircuitErrorOptions & { retryAfterMs?: number } = {}) {
    const message = 'A dependency is unavailable (CIRCUIT_OPEN)';
    super({ statusCode: 503, code: 'CIRCUIT_OPEN', message }, circuit, options);
    if (options.retryAfterMs !== undefined) this.retryAfterMs = options.retryAfterMs;
  }
}

/** The bulkhead had no slot for the call, which did not run. Answers 503. */
export class BulkheadFullError extends CircuitError<'BULKHEAD_FULL'> {
  constructor(circuit: string, options: CircuitErrorOptions = {}) {
    const message = 'A dependency is too busy (BULKHEAD_FULL)';
    super({ statusCode: 503, code: 'BULKHEAD_FULL', message }, circuit, options);
  }
}

/** An adaptive limit or `rateLimit` refused the call, which did not run. Answers 503. */
export class ThrottledError extends CircuitError<'THROTTLED'> {
  /** The time until there is room, where that is known. */
  declare readonly retryAfterMs?: number;

  constructor(circuit: string, options: CircuitErrorOptions & { retryAfterMs?: number } = {}) {
    const message = 'A dependency is at its limit (THROTTLED)';
    super({ statusCode: 503, code: 'THROTTLED', message }, circuit, options);
    if (options.retryAfterMs !== undefined) this.retryAfterMs = options.retryAfterMs;
  }
}

/** An attempt ran past its timeout. Answers 504. */
export class CallTimeoutError extends CircuitError<'TIMEOUT'> {
  /** The timeout that ran out. */
  readonly timeoutMs: number;

  constructor(circuit: string, options: CircuitErrorOptions & { timeoutMs: number }) {
    const message = 'A dependency did not answer in time (TIMEOUT)';
    super({ statusCode: 504, code: 'TIMEOUT', message }, circuit, options);
    this.timeoutMs = options.timeoutMs;
    // Logs show the stack and clients do not see it, so it can say which dependency was late.
    this.stack = `${this.name}: ${message}\n    in circuit ${JSON.stringify(circuit)}`;
  }
}

/** Stands for a returned value that counted as a failure, in a fallback, predicate or `cause`. */
export class FailedResultError extends CircuitError<'FAILED_RESULT'> {
  /** The value that the work returned. */
  readonly result: unknown;

  constructor(circuit: string, options: CircuitErrorOptions & { result: unknown }) {
    const message = 'A dependency answered with a failure (FAILED_RESULT)';
    super({ statusCode: 502, code: 'FAILED_RESULT', message }, circuit, options);
    this.result = options.result;
  }
}

export const isRefusal = (error: unknown): boolean =>
  error instanceof CircuitOpenError ||
  error instanceof BulkheadFullError ||
  error instanceof ThrottledError;
