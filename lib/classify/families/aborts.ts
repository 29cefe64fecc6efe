import { read } from '../causes.js';
import { type Fields, isNamed, type Verdict } from '../verdict.js';

const ABORTS = new Set([
  'AbortError',
  'AbortReadError', // node-redis
  'APIUserAbortError', // OpenAI, Anthropic
]);
const DEADLINES = new Set<unknown>(['TimeoutError', 'CallTimeoutError']);

export const isTimeoutReason = (reason: unknown): boolean => DEADLINES.has(read(reason, 'name'));

/** A caller who left says nothing about the dependency. A deadline that ran out does. */
export function aborts(error: Fields): Verdict | undefined {
  const reason = read(error.config?.signal, 'reason');
  if (isNamed(error, ABORTS) || error.code === 'ERR_CANCELED') {
    return isTimeoutReason(error.cause ?? reason) ? 'timeout' : 'ignored';
  }
  // The timeout of gaxios shows only in its signal.
  const timedOut = !error.response && isTimeoutReason(reason);
  return timedOut || isTimeoutReason(error) ? 'timeout' : undefined;
}
