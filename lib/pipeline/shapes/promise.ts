import { discard } from '../../classify/response.js';
import type { CallSettings } from '../../options/schema.js';
import { BaseCall } from '../call.js';
import type { Attempt, PipelineCircuit, Result, Work } from '../contracts.js';
import { soon } from '../timers.js';

export class PromiseCall extends BaseCall {
  // Only declared, since a subclass's fields are slow to define.
  declare private resolve: (value: unknown) => void;
  declare private reject: (error: unknown) => void;
  declare readonly promise: Promise<unknown>;

  constructor(circuit: PipelineCircuit, options: CallSettings, work: Work) {
    super(circuit, options, work);
    this.promise = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
  }

  get hasReader(): boolean {
    return false;
  }

  launch(attempt: Attempt): void {
    const { scope } = attempt;
    let result: Promise<unknown>;
    try {
      result = scope.needsContext ? scope.enclose(() => this.run(attempt)) : this.run(attempt);
    } catch (error) {
      return attempt.end(true, error);
    }
    result.then(
      (value) => this.ended(attempt, false, value),
      (error: unknown) => this.ended(attempt, true, error),
    );
  }

  ended(attempt: Attempt, threw: boolean, value: unknown): void {
    if (attempt.answered) void discard(value);
    attempt.end(threw, value);
  }

  /** A query builder starts its work in `then()`, so that must be called from the scope too. */
  protected run(attempt: Attempt): Promise<unknown> {
    return Promise.resolve(this.work.run(attempt));
  }

  protected deliver({ threw, value }: Result): void {
    this.finish();
    // Node does much extra work for a promise that rejects before it has a handler.
    if (threw) soon(() => this.reject(value));
    else this.resolve(value);
  }
}
