import { BaseCall } from '../call.js';
import type { Attempt, CallPlan, CircuitContext, Result, Work } from '../contracts.js';
import { Answer, promiseOf } from './answer.js';
import { callPlainly, meetsOnlyBreaker } from './fast-path.js';

/**
 * Calls work that gives a promise. A first attempt that need not wait is run from here, and not
 * from deep in the stages, whose frames would push the caller out of the ten that a stack shows.
 */
export function callPromise(circuit: CircuitContext, plan: CallPlan, work: Work): Promise<unknown> {
  if (meetsOnlyBreaker(circuit, plan, work)) return callPlainly(circuit, work);
  const call = new PromiseCall(circuit, plan, work, false);
  const attempt = call.admitFirst();
  if (!attempt) return call.answer.promise;
  return call.follow(attempt, attempt.scope.enclose(promiseOf, work, attempt));
}

export class PromiseCall extends BaseCall {
  readonly answer = new Answer<unknown>();
  private starting = false;
  private first?: Attempt = undefined;

  // oxlint-disable-next-line no-useless-constructor -- the implied one spreads its arguments, which is slow
  constructor(circuit: CircuitContext, plan: CallPlan, work: Work, cancellable: boolean) {
    super(circuit, plan, work, cancellable);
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
    const { answer } = this;
    if (attempt === this.first && !attempt.scope.cancellable) return answer.chain(work, attempt);
    answer.follow(work, attempt);
    return answer.promise;
  }

  protected deliver({ threw, value }: Result): void {
    this.finish();
    this.answer.give(threw, value);
  }
}
