import { EventEmitter } from 'node:events';
import { isObject, read } from '../../classify/causes.js';
import { isAsyncIterable } from '../one-shot.js';
import type { Scope } from '../scope.js';

export type Step = IteratorResult<unknown, unknown>;

/** Node's and the web's streams cannot be left through their iterators while a read is pending. */
function iterate(iterable: AsyncIterable<unknown>): AsyncIterator<unknown> {
  const leaving = (next: () => Promise<Step>, leave: () => unknown): AsyncIterator<unknown> => ({
    next,
    return: async () => (await leave(), { done: true, value: undefined }),
  });
  if (iterable instanceof ReadableStream) {
    const reader = iterable.getReader();
    return leaving(
      () => reader.read(),
      () => reader.cancel(),
    );
  }
  const iterator = iterable[Symbol.asyncIterator]();
  const destroy = read(iterable, 'destroy');
  if (typeof destroy !== 'function') return iterator;
  // One that is closed before its first read has nobody to hear its error.
  if (iterable instanceof EventEmitter) iterable.on('error', () => {});
  return leaving(
    () => iterator.next(),
    () => (destroy.call(iterable), iterator.return?.()),
  );
}

/** An async iterable that is being read, in the scope of its attempt if it has one. */
export class Source {
  /** Whether the source is at work, and not resting between items. */
  busy = true;
  closing?: Promise<unknown> = undefined;
  private iterator?: AsyncIterator<unknown>;
  private readonly opened: Promise<AsyncIterator<unknown>>;

  constructor(
    open: () => Promise<AsyncIterable<unknown>>,
    private readonly scope?: Scope,
  ) {
    this.opened = this.within(async () => (this.iterator = iterate(await open())));
  }

  first(): Promise<Step> {
    const rested = (step: Step): Step => (this.rest(), step);
    return this.opened.then(() =>
      this.closing ? { done: true, value: undefined } : this.next().then(rested),
    );
  }

  next(sent?: unknown): Promise<Step> {
    this.busy = true;
    try {
      return Promise.resolve(this.within(() => this.iterator!.next(sent)));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** A source at rest hears of its end through `return`, so its clean-up must not be rejected. */
  rest(): void {
    this.busy = false;
    if (this.closing && this.scope) this.scope.cancellationDelivered = true;
  }

  close(): Promise<unknown> {
    this.closing ??= this.within(() => this.opened.then((iterator) => iterator.return?.()));
    if (!this.busy) this.rest();
    return this.closing;
  }

  private within<T>(step: () => T): T {
    return this.scope ? this.scope.enclose(step) : step();
  }
}

/** What a fallback gave, as a stream: an iterable's items, or else the one value. */
export async function toIterable(answer: unknown): Promise<AsyncIterable<unknown>> {
  const value = await answer;
  if (isAsyncIterable(value)) return value;
  return (async function* () {
    const several = isObject(value) && Symbol.iterator in value && !ArrayBuffer.isView(value);
    if (several) yield* value as Iterable<unknown>;
    else if (value !== undefined) yield value;
  })();
}
