import type { Attempt } from './attempt.js';
import { Call, type Work } from './call.js';
import type { Gate, Plan } from './gate.js';
import { discard } from '../classify/response.js';

const resolved = Promise.resolve();

export class PromiseCall extends Call {
  private fulfil!: (value: unknown) => void;
  private fail!: (error: unknown) => void;
  private finished = false;
  readonly promise = new Promise((fulfil, fail) => {
    this.fulfil = fulfil;
    this.fail = fail;
  });

  protected launch(attempt: Attempt, needsContext: boolean): void {
    let result: unknown;
    try {
      result = needsContext
        ? attempt.enclose(() => this.work.run(attempt))
        : this.work.run(attempt);
    } catch (error) {
      return this.ended(attempt, true, error);
    }
    this.follow(attempt, result);
  }

  protected follow(attempt: Attempt, result: unknown): void {
    Promise.resolve(result).then(
      (value) => this.ended(attempt, false, value),
      (error: unknown) => this.ended(attempt, true, error),
    );
  }

  protected resolve(value: unknown): void {
    if (this.finishOnce()) this.fulfil(value);
  }

  protected reject(error: unknown): void {
    // Node does much extra work for a promise that rejects before it has a handler.
    if (this.finishOnce()) void resolved.then(() => this.fail(error));
  }

  protected recover(fallback: () => unknown): void {
    if (!this.finishOnce()) return;
    try {
      this.fulfil(fallback());
    } catch (error) {
      this.fail(error);
    }
  }

  private ended(attempt: Attempt, threw: boolean, value: unknown): void {
    if (!attempt.settled) return this.conclude(attempt, threw, value, true);
    attempt.endLate();
    void discard(value);
  }

  private finishOnce(): boolean {
    if (this.finished) return false;
    this.finished = true;
    this.finish();
    return true;
  }
}

export function callPromise(gate: Gate, plan: Plan, work: Work): Promise<unknown> {
  const call = new PromiseCall(gate, plan, work);
  call.start();
  return call.promise;
}
