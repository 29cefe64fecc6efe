// What `execute` and its kin do in a module with `enabled: false`.
import type { AttemptContext } from './function-work.js';

/** The work gets its caller's own signal, or else one that never aborts. */
export const onlyAttempt = (
  signal: AbortSignal = new AbortController().signal,
): AttemptContext => ({
  signal,
  attempt: 1,
});

export async function* streamUnprotected<Item>(
  open: () => AsyncIterable<Item> | PromiseLike<AsyncIterable<Item>>,
): AsyncIterableIterator<Item> {
  yield* await open();
}
