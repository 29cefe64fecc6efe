import { read } from '../causes.js';
import { isNamed } from '../family.js';
import type { Verdict } from '../verdict.js';

interface Fields {
  name?: unknown;
  code?: unknown;
  cause?: unknown;
  response?: unknown;
  config?: { signal?: { reason?: unknown } };
}

const ABORTS = new Set([
  'AbortError',
  'AbortReadError', // node-redis
  'APIUserAbortError', // OpenAI, Anthropic
]);
const DEADLINES = new Set<unknown>(['TimeoutError', 'CallTimeoutError']);

export const isTimeoutReason = (reason: unknown): boolean => DEADLINES.has(read(reason, 'name'));

/** A caller who left says nothing about the dependency. A deadline that ran out does. */
export function aborts(error: Fields): Verdict | undefined {
  if (isNamed(error, ABORTS) || error.code === 'ERR_CANCELED') {
    return isTimeoutReason(error.cause ?? error.config?.signal?.reason) ? 'timeout' : 'ignored';
  }
  // The timeout of gaxios shows only in its signal.
  const timedOut = !error.response && isTimeoutReason(error.config?.signal?.reason);
  return timedOut || isTimeoutReason(error) ? 'timeout' : undefined;
}
