import type { CallSettings } from '../../options/schema.js';
import type { PipelineCircuit, Work } from '../contracts.js';
import { IterableCall } from './iterable.js';
import type { Step } from './source.js';

/** Closes a stream that was dropped half-read, once its last request has its answer. */
const dropped = new FinalizationRegistry<IterableCall>((call) => {
  const leave = (): Promise<void> => call.leave().catch(() => {});
  void Promise.resolve(call.pending).then(leave, leave);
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
    dropped.register(this, this.#call);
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
  circuit: () => PipelineCircuit,
  options: CallSettings,
  work: Work,
): AsyncIterableIterator<unknown> => new Reader(() => new IterableCall(circuit(), options, work));
