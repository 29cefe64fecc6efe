// An error's stack names those who await it only if V8 can get from the work's promise to the
// caller's. It goes from a promise to its one handler's promise, and through a promise's own
// `resolve`, but through no other callback, such as those that join our stages. So the answer
// travels through the stages by callbacks, and is then passed on by the handler of the work's promise.
import type { AttemptFacts, Work } from '../contracts.js';
import { microtask } from '../timers.js';

/** Hears how work has ended, and may give the answer on that. */
export interface Listener {
  end(threw: boolean, value: unknown): void;
}

interface Resolvers<Value> {
  promise: Promise<Value>;
  resolve(this: void, value: unknown): void;
  reject(this: void, error: unknown): void;
}

/**
 * A promise that is resolved with this never settles, so the answer is never resolved twice, which
 * Node reports at some cost. A shared promise in its place would keep all that had waited for it.
 */
// oxlint-disable-next-line unicorn/no-thenable -- being awaitable is the point
const STAY_PENDING = { then(): void {} };

function withResolvers<Value>(): Resolvers<Value> {
  let resolve!: Resolvers<Value>['resolve'];
  let reject!: Resolvers<Value>['reject'];
  const promise = new Promise<unknown>((onValue, onError) => {
    resolve = onValue;
    reject = onError;
  });
  return { promise: promise as Promise<Value>, resolve, reject };
}

/** What a caller awaits. It is given once. */
export class Answer<Value> {
  private state: 'open' | 'relaying' | 'value' | 'error' = 'open';
  private value: unknown = undefined;
  /** Made on demand, since with an async context each promise is a large part of a call's cost. */
  private resolvers?: Resolvers<Value> = undefined;

  get promise(): Promise<Value> {
    return (this.resolvers ??= withResolvers()).promise;
  }

  give(threw: boolean, value: unknown): void {
    const { state } = this;
    if (state !== 'open' && state !== 'relaying') return;
    this.state = threw ? 'error' : 'value';
    this.value = value;
    if (state === 'relaying') return;
    const { resolve, reject } = (this.resolvers ??= withResolvers());
    // Node does much extra work for a promise that rejects before it has a handler.
    if (threw) microtask(() => reject(value));
    else resolve(value);
  }

  /** Tells `listener` when `work` ends. The answer may also be given before that, or after. */
  follow(work: Promise<unknown>, listener: Listener): void {
    const { resolve, reject } = (this.resolvers ??= withResolvers());
    this.chain(work, listener).then(resolve, reject);
  }

  /** In place of `follow` and `promise`, where nothing can give the answer before `work` ends. */
  chain(work: Promise<unknown>, listener: Listener): Promise<unknown> {
    return work.then(
      (value) => this.relay(listener, false, value),
      (error: unknown) => this.relay(listener, true, error),
    );
  }

  private relay(listener: Listener, threw: boolean, value: unknown): unknown {
    const isChained = !this.resolvers;
    const wasOpen = this.state === 'open';
    if (wasOpen) this.state = 'relaying';
    listener.end(threw, value);
    if (!wasOpen) return STAY_PENDING;
    if (this.state === 'value') return this.value;
    if (this.state === 'error') throw this.value;
    this.state = 'open';
    return isChained ? this.promise : STAY_PENDING;
  }
}

/**
 * Runs the work. Whatever it returns or throws comes as a promise. A query builder starts its work
 * in `then()`, which is thereby called in the same async context.
 */
export function promiseOf(work: Pick<Work, 'run'>, attempt: AttemptFacts): Promise<unknown> {
  try {
    return Promise.resolve(work.run(attempt));
  } catch (error) {
    return Promise.reject(error);
  }
}
