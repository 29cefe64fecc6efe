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
const CLIENT_TIMEOUTS = new Set(['APIConnectionTimeoutError']);
const TIMEOUT_CODES = new Set<unknown>(['ETIMEDOUT', 'ECONNABORTED', 'TimeoutError']);

export const isTimeoutReason = (reason: unknown): boolean => DEADLINES.has(read(reason, 'name'));

/** A deadline's reason, or a client's own timeout. */
export const isTimeout = (error: object): boolean =>
  isTimeoutReason(error) ||
  isNamed(error, CLIENT_TIMEOUTS) ||
  TIMEOUT_CODES.has(read(error, 'code'));

/** A caller who left says nothing about the dependency. A deadline that ran out does. */
export function aborts(error: Fields): Verdict | undefined {
  if (isNamed(error, ABORTS) || error.code === 'ERR_CANCELED') {
    return isTimeoutReason(error.cause ?? error.config?.signal?.reason) ? 'failure' : 'ignored';
  }
  // A client's timeout may wrap the abort by which it was carried out. That of gaxios shows only
  // in its signal.
  const timedOut = !error.response && isTimeoutReason(error.config?.signal?.reason);
  return timedOut || isTimeout(error) ? 'failure' : undefined;
}
