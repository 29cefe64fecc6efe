import { BulkheadFullError, CircuitOpenError, ThrottledError } from '../errors.js';
import type { Call, Permit, Refusal, Result, Wait } from './contracts.js';

export const OPEN: Refusal = { reason: 'open' };
export const FULL: Refusal = { reason: 'bulkhead' };

/** An opening or an adaptive limit is logged as it begins. These limits are always on. */
const WARNINGS: Partial<Record<Refusal['reason'], string>> = {
  bulkhead:
    'a call was refused, as its bulkhead is full. ' +
    'To have calls wait, raise bulkhead.maxQueue or maxWait.',
  'rate-limit':
    'a call was refused, as its rateLimit has no room. To have calls wait, set or raise maxWait.',
};

export const isRefusal = (answer: Permit | Refusal | Wait): answer is Refusal =>
  (answer as Partial<Refusal>).reason !== undefined;

/** Ends a call that was made wrongly. It counts for nothing, and gets no retry or fallback. */
export const callerError = (error: unknown): Result => ({
  outcome: 'ignored',
  threw: true,
  value: error,
  error,
});

/** Counts a refusal, and makes the caller's error. */
export function refuse(call: Call, refusal: Refusal): Result {
  const error = errorFor(call, refusal);
  call.circuit.note({ type: 'refused', reason: refusal.reason });
  const warning = WARNINGS[refusal.reason];
  if (warning) call.circuit.warn(warning);
  for (const limiter of call.circuit.limiters) limiter.refused?.(call);
  return { outcome: 'ignored', threw: true, value: error, error, refused: true };
}

function errorFor({ circuit, lastError: cause }: Call, { reason, retryAfterMs }: Refusal): Error {
  const { name, key } = circuit;
  if (reason === 'bulkhead') return new BulkheadFullError(name, { key, cause });
  if (reason !== 'open') return new ThrottledError(name, { key, cause, retryAfterMs });
  return new CircuitOpenError(name, { key, cause, retryAfterMs: circuit.retryAfterMs() });
}
