import { discard } from '../../classify/response.js';
import { BaseCall } from '../call.js';
import type { Attempt, Result } from '../contracts.js';

const resolved = Promise.resolve();

export class PromiseCall extends BaseCall {
  private resolve!: (value: unknown) => void;
  private reject!: (error: unknown) => void;
  readonly promise = new Promise((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });

  launch(attempt: Attempt): void {
    const { scope } = attempt;
    let result: unknown;
    try {
      result = scope.needsContext ? scope.enclose(() => this.run(attempt)) : this.run(attempt);
    } catch (error) {
      return attempt.end(true, error);
    }
    this.follow(attempt, result);
  }

  protected run(attempt: Attempt): unknown {
    return this.work.run(attempt);
  }

  protected follow(attempt: Attempt, result: unknown): void {
    Promise.resolve(result).then(
      (value) => {
        if (attempt.answered) void discard(value);
        attempt.end(false, value);
      },
      (error: unknown) => attempt.end(true, error),
    );
  }

  protected deliver({ threw, value }: Result): void {
    this.finish();
    // Node does much extra work for a promise that rejects before it has a handler.
    if (threw) void resolved.then(() => this.reject(value));
    else this.resolve(value);
  }
}

export function callPromise(...parts: ConstructorParameters<typeof PromiseCall>): Promise<unknown> {
  const call = new PromiseCall(...parts);
  call.start();
  return call.promise;
}
