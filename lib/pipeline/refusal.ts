import { BulkheadFullError, CircuitOpenError, ThrottledError } from '../errors.js';
import { BurstHint } from './burst-hint.js';
import type { Call, Refusal, Result } from './contracts.js';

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

const RAN_OUT =
  'a call was refused, as its maxWait ran out under the adaptive limit. ' +
  "If it is part of a job, make maxWait longer than the whole job, as in '1h'.";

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
  if (refusal.because) error.message += `: ${refusal.because}`;
  call.circuit.note({ type: 'refused', reason: refusal.reason });
  advise(call, refusal);
  return { outcome: 'ignored', threw: true, value: error, error, refused: true };
}

function advise({ circuit, background }: Call, { reason }: Refusal): void {
  const ranOut = background && reason === 'adaptive' && !circuit.runtime.shutdown.begun;
  const warning = ranOut ? RAN_OUT : WARNINGS[reason];
  if (warning) circuit.warn(warning);
  if (!background && circuit.paced) circuit.root.stateOf(BurstHint).refused();
}

function errorFor({ circuit, lastError: cause }: Call, { reason, retryAfterMs }: Refusal): Error {
  const { name, key } = circuit;
  if (reason === 'bulkhead') return new BulkheadFullError(name, { key, cause });
  if (reason !== 'open') return new ThrottledError(name, { key, cause, retryAfterMs });
  return new CircuitOpenError(name, { key, cause, retryAfterMs: circuit.retryAfterMs() });
}
