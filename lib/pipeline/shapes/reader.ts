import type { LazyCall } from '../contracts.js';
import { IterableCall } from './iterable.js';
import type { Step } from './source.js';

/**
 * Closes a stream that was dropped half-read, once its last request has its answer. It holds the
 * call weakly, since a call that can reach its reader would otherwise keep both alive for good.
 */
const dropped = new FinalizationRegistry<WeakRef<IterableCall>>((held) => {
  const call = held.deref();
  const leave = (): unknown => call?.leave().catch(() => {});
  void Promise.resolve(call?.pending?.promise).then(leave, leave);
});

/** What the caller of a stream holds. It behaves as an async generator, and starts at the first `next()`. */
export class Reader implements AsyncIterableIterator<unknown> {
  #lazy?: LazyCall;
  #call?: IterableCall;

  constructor(lazy: LazyCall) {
    this.#lazy = lazy;
  }

  next(sent?: unknown): Promise<Step> {
    if (this.#call) return this.#call.next(sent);
    if (!this.#lazy) return this.return();
    this.#call = new IterableCall(this.#lazy.circuit(), this.#lazy.plan, this.#lazy.work, true);
    dropped.register(this, new WeakRef(this.#call));
    return this.#call.first();
  }

  async return(value?: unknown): Promise<Step> {
    this.#lazy = undefined;
    await this.#call?.leave();
    return { done: true, value };
  }

  async throw(error: unknown): Promise<Step> {
    await this.return();
    throw error;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }
}
