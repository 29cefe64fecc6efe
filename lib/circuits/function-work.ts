import { types } from 'node:util';
import { isObservable } from 'rxjs';
import { read } from '../classify/causes.js';
import type { AttemptFacts, Work } from '../pipeline/contracts.js';
import { Scope } from '../pipeline/scope.js';

/** What the work given to `execute` receives. */
export interface AttemptContext {
  /** Aborts when this attempt times out or is cancelled. Pass it to the client. */
  readonly signal: AbortSignal;
  /** Counts from 1. */
  readonly attempt: number;
}

class Context implements AttemptContext {
  readonly attempt: number;
  #scope?: Scope;

  constructor(source: AttemptFacts) {
    this.attempt = source.number;
    this.#scope = source.scope;
  }

  get signal(): AbortSignal {
    return (this.#scope ??= new Scope()).signal;
  }
}

const NO_ARGUMENTS: readonly unknown[] = [];

/** @internal A function given to `execute`, `execute$` or `stream`. */
export class FunctionWork implements Work {
  readonly self = undefined;
  readonly args = NO_ARGUMENTS;

  constructor(
    private readonly work: (context: AttemptContext) => unknown,
    readonly signal: AbortSignal | undefined,
    /** Given where the answer is awaited, which a stream would pass through unprotected. */
    private readonly awaiter?: { warn(message: string): void },
  ) {}

  run(attempt: AttemptFacts): unknown {
    const { work, awaiter } = this;
    const result = work(new Context(attempt));
    if (!awaiter || types.isPromise(result)) return result;
    if (read(result, 'lift') && isObservable(result)) {
      awaiter.warn('execute() was given an Observable, which it cannot protect. Use execute$().');
    } else if (types.isGeneratorObject(result)) {
      awaiter.warn('execute() was given a generator, which it cannot protect. Use stream().');
    }
    return result;
  }
}

/** @internal With `enabled: false`, work gets its caller's own signal, or one that never aborts. */
export const onlyAttempt = (signal = new AbortController().signal): AttemptContext => ({
  signal,
  attempt: 1,
});
