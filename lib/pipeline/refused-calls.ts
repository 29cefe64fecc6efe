import { CircuitError } from '../errors.js';
import type { Call, CircuitContext, Result } from './contracts.js';

/** What a refusal's error does not say about the call that it ended. */
export interface RefusedCall {
  readonly circuit: CircuitContext;
  /** Whether an earlier attempt ran, so that it was a retry that was refused. */
  readonly hasRun: boolean;
}

/**
 * Notes whose refusal a fallback is about to get. The error alone cannot tell, since a nested call
 * may have thrown it, even one on the same circuit.
 */
export function noteForFallback(call: Call, { refused, attempt, error }: Result): void {
  const isOwn = refused && !attempt && error !== call.lastError;
  const note = isOwn ? { circuit: call.circuit, hasRun: call.attempts > 0 } : undefined;
  if (error instanceof CircuitError) CircuitError.setNote(error, note);
}

/** For a fallback's error: its call, if that call itself was refused. */
export const refusedCallOf = (error: unknown): RefusedCall | undefined =>
  error instanceof CircuitError ? (CircuitError.noteOf(error) as RefusedCall) : undefined;
