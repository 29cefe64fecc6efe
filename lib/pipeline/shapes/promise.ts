import { discard } from '../../classify/response.js';
import { BaseCall } from '../call.js';
import type { Attempt, CallPlan, CircuitContext, Result, Work } from '../contracts.js';
import { Deferred, STAY_PENDING } from './deferred.js';
import { callPlainly, meetsOnlyBreaker } from './fast-path.js';
import { promiseOf } from './promise-of.js';

/**
 * Calls work that gives a promise. A first attempt that need not wait is run from here, and not
 * from deep in the stages, whose frames would push the caller out of the ten that a stack shows.
 */
export function callPromise(circuit: CircuitContext, plan: CallPlan, work: Work): Promise<unknown> {
  if (meetsOnlyBreaker(circuit, plan, work)) return callPlainly(circuit, work);
  const call = new PromiseCall(circuit, plan, work, false);
  const attempt = call.admitFirst();
  if (!attempt) return call.promise;
  return call.follow(attempt, attempt.scope.enclose(promiseOf, work, attempt));
}

function onValue(this: Attempt, value: unknown): unknown {
  return (this.call as PromiseCall).ended(this, false, value);
}

function onError(this: Attempt, error: unknown): unknown {
  return (this.call as PromiseCall).ended(this, true, error);
}

export class PromiseCall extends BaseCall {
  private starting = false;
  private first?: Attempt = undefined;
  /** The attempt from whose work the caller's promise is derived, if it is. */
  private chained?: Attempt = undefined;
  private result?: Result = undefined;
  private deferred?: Deferred<unknown> = undefined;

  /** Made on demand, since with an async context each promise is a large part of a call's cost. */
  get promise(): Promise<unknown> {
    return this.defer().promise;
  }

  protected get runner(): Pick<Work, 'run'> {
    return this.work;
  }

  /** Starts the call. If an attempt is admitted at once, it is returned with its work still to run. */
  admitFirst(): Attempt | undefined {
    this.starting = true;
    this.start();
    this.starting = false;
    return this.first;
  }

  launch(attempt: Attempt): void {
    if (this.starting) this.first = attempt;
    else void this.follow(attempt, attempt.scope.enclose(promiseOf, this.runner, attempt));
  }

  /** Waits for an attempt's work, and returns the caller's promise. */
  follow(attempt: Attempt, work: Promise<unknown>): Promise<unknown> {
    // Bound functions are cheaper to make than closures.
    const ended = work.then(onValue.bind(attempt), onError.bind(attempt));
    // Only a cancellation could answer the caller before this work has ended.
    if (attempt === this.first && !attempt.scope.cancellable) {
      this.chained = attempt;
      return ended;
    }
    this.defer().traceFrom(ended);
    return this.promise;
  }

  /** Returns or throws what the promise that follows the attempt's work is to settle with. */
  ended(attempt: Attempt, threw: boolean, value: unknown): unknown {
    if (attempt.answered) void discard(value);
    attempt.end(threw, value);
    const { result } = this;
    if (attempt !== this.chained) return result ? undefined : STAY_PENDING;
    if (!result || this.deferred) return this.promise;
    if (result.threw) throw result.value;
    return result.value;
  }

  protected deliver(result: Result): void {
    this.finish();
    this.result = result;
    if (this.chained && !this.deferred) return;
    if (result.threw) this.defer().reject(result.value);
    else this.defer().resolve(result.value);
  }

  private defer(): Deferred<unknown> {
    return (this.deferred ??= new Deferred());
  }
}
