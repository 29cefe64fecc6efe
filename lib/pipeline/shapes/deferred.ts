import { microtask } from '../timers.js';

/** A promise that is resolved with this never settles. */
// oxlint-disable-next-line unicorn/no-thenable -- a shared promise would keep all that wait for it
export const STAY_PENDING = { then(): void {} };

/** A promise that is settled from outside, and through which an error's stack finds its caller. */
export class Deferred<Value> {
  readonly promise: Promise<Value>;
  resolve!: (value: Value) => void;
  private rejectNow!: (error: unknown) => void;

  constructor() {
    this.promise = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.rejectNow = reject;
    });
  }

  /** Node does much extra work for a promise that rejects before it has a handler. */
  reject(error: unknown): void {
    microtask(() => this.rejectNow(error));
  }

  /**
   * V8 finds the async frames of a stack by going from a promise to its one handler, and on through
   * a promise's own `resolve`, but through no other callback. This adds such a step. It is not meant
   * to run, so `step` must stay pending unless this has been resolved or rejected.
   */
  traceFrom(step: Promise<unknown>): void {
    void step.then(this.resolve as (value: unknown) => void);
  }
}
