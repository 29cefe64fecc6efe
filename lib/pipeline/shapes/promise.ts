import { discard } from '../../classify/response.js';
import { BaseCall } from '../call.js';
import type { Attempt, CallPlan, CircuitContext, Result, Work } from '../contracts.js';
import { microtask } from '../timers.js';
import { callPlainly, meetsOnlyBreaker } from './fast-path.js';
import { promiseOf } from './promise-of.js';

/** Calls work that gives a promise. */
export function callPromise(circuit: CircuitContext, plan: CallPlan, work: Work): Promise<unknown> {
  if (meetsOnlyBreaker(circuit, plan, work)) return callPlainly(circuit, work);
  const call = new PromiseCall(circuit, plan, work, false);
  call.start();
  return call.promise;
}

function onValue(this: Attempt, value: unknown): void {
  end(this, false, value);
}

function onError(this: Attempt, error: unknown): void {
  end(this, true, error);
}

function end(attempt: Attempt, threw: boolean, value: unknown): void {
  if (attempt.answered) void discard(value);
  attempt.end(threw, value);
}

export class PromiseCall extends BaseCall {
  private resolve!: (value: unknown) => void;
  private reject!: (error: unknown) => void;
  readonly promise: Promise<unknown>;

  constructor(circuit: CircuitContext, plan: CallPlan, work: Work, cancellable: boolean) {
    super(circuit, plan, work, cancellable);
    this.promise = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
  }

  launch(attempt: Attempt, work = this.work): void {
    const { scope } = attempt;
    // A query builder starts its work in `then()`, so that must be called from the scope too.
    const result = scope.needsContext
      ? scope.enclose(promiseOf, work, attempt)
      : promiseOf(work, attempt);
    result.then(onValue.bind(attempt), onError.bind(attempt));
  }

  protected deliver({ threw, value }: Result): void {
    this.finish();
    // Node does much extra work for a promise that rejects before it has a handler.
    if (threw) microtask(() => this.reject(value));
    else this.resolve(value);
  }
}
