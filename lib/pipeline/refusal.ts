import { BulkheadFullError, CircuitOpenError } from '../errors.js';
import type { Call, Refusal, Result } from './contracts.js';

/** Counts a refusal, and makes the caller's error. */
export function refuse({ circuit, lastError: cause }: Call, { reason }: Refusal): Result {
  const { name, key } = circuit;
  const error =
    reason === 'bulkhead'
      ? new BulkheadFullError(name, { key, cause })
      : new CircuitOpenError(name, { key, cause, retryAfterMs: circuit.retryAfterMs() });
  circuit.note({ type: 'refused', reason });
  return { kind: 'refusal', threw: true, value: error, error };
}
