import { BulkheadFullError, CircuitOpenError, ThrottledError } from '../errors.js';
import type { Call, CircuitContext, Refusal, Result } from './contracts.js';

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

/** So many refusals this close together come from a loop in the app, and not from its clients. */
const BURST_CALLS = 20;
const BURST_MS = 2;

const BURST_HINT =
  'many calls that were made at once have been refused, as they could not wait. ' +
  'If they are a batch or a job, give them a maxWait, and they will be paced instead.';

/** Tells of `maxWait` when a batch loses calls for the lack of it. */
class BurstHint {
  private since = -Infinity;
  private count = 0;
  private told = false;

  constructor(private readonly circuit: CircuitContext) {}

  refused(): void {
    if (this.told || this.circuit.breaker.override) return;
    const now = performance.now();
    if (now > this.since + BURST_MS) [this.since, this.count] = [now, 0];
    this.told = ++this.count >= BURST_CALLS;
    if (this.told) this.circuit.warn(BURST_HINT);
  }
}
