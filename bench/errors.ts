// What real clients throw. Each error is a new object, but has no stack, which is costly to take.
import { ServiceUnavailableException } from '@nestjs/common';

/** An HTTP status, or one of the errors below. */
export type ErrorKind = number | keyof typeof OTHERS;

const httpError = (status: number, retryAfter?: number): Error =>
  Object.assign(new Error(`HTTP ${status}`), {
    status,
    headers: retryAfter === undefined ? {} : { 'retry-after': `${Math.ceil(retryAfter)}` },
  });

const OTHERS = {
  Error: () => new Error('Request failed: 404'),
  TypeError: () => new TypeError("Cannot read properties of undefined (reading 'id')"),
  TimeoutError: () => new DOMException('The operation was aborted due to timeout', 'TimeoutError'),
  ECONNRESET: () => Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET' }),
  'wrapped 404': () => new ServiceUnavailableException('Look-up failed', { cause: httpError(404) }),
} satisfies Record<string, () => Error>;

/** `retryAfter` is in seconds, and only an HTTP error can carry it. */
export function errorOf(kind: ErrorKind, retryAfter?: number): Error {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  const error = typeof kind === 'number' ? httpError(kind, retryAfter) : OTHERS[kind]();
  Error.stackTraceLimit = stackTraceLimit;
  return error;
}
