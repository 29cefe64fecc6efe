import { type Fields, isNamed, type Judge, type Verdict } from '../verdict.js';

const NAMES = new Set([
  'DelayedError',
  'UnrecoverableError',
  'WaitingChildrenError',
  'WaitingError',
]);
/** BullMQ too knows its `RateLimitError` by the message. OpenAI's class has the same name. */
const RATE_LIMITED = 'bullmq:rateLimitExceeded';

/** A processor throws these to tell its worker what to do with the job. */
export function bullmq(error: Fields, judge: Judge): Verdict | undefined {
  if (!isControlError(error)) return undefined;
  const verdict = judge(error.cause);
  // A fallback would answer a refusal, and the worker would never get this error.
  return verdict === undefined || verdict === 'refused' ? 'ignored' : verdict;
}

export function isControlError(error: Fields): boolean {
  if (error.message === RATE_LIMITED || isNamed(error, NAMES)) return true;
  // A subclass takes its own name.
  let base: unknown = error.constructor;
  while (typeof base === 'function' && !NAMES.has(base.name)) base = Object.getPrototypeOf(base);
  return typeof base === 'function';
}
