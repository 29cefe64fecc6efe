import type { CallPlan, CircuitContext, Work } from '../contracts.js';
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

/** What the caller of a stream holds. It behaves as an async generator. */
class Reader implements AsyncIterableIterator<unknown> {
  #begin?: () => IterableCall;
  #call?: IterableCall;

  constructor(begin: () => IterableCall) {
    this.#begin = begin;
  }

  next(sent?: unknown): Promise<Step> {
    if (this.#call) return this.#call.next(sent);
    if (!this.#begin) return this.return();
    this.#call = this.#begin();
    dropped.register(this, new WeakRef(this.#call));
    return this.#call.first();
  }

  async return(value?: unknown): Promise<Step> {
    this.#begin = undefined;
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

/** The call starts at the first `next()`, through the circuit that is right at that moment. */
export const callIterable = (
  circuit: () => CircuitContext,
  plan: CallPlan,
  work: Work,
): AsyncIterableIterator<unknown> =>
  new Reader(() => new IterableCall(circuit(), plan, work, true));
