import { CallTimeoutError } from '../errors.js';
import { countAsOne } from './attribution.js';
import type { Attempt, Result } from './contracts.js';
import { cancelledBy, resultOf } from './result.js';

/**
 * The result of a cooperative attempt whose work has ended after its cancellation. A value is the
 * answer, as the work has taken effect. An error is put down to the cancellation.
 */
export function lateResult(attempt: Attempt, threw: boolean, value: unknown): Result {
  const { circuit, cancellation } = attempt.call;
  if (!threw) return resultOf(circuit, false, value, attempt);
  const reason = withCause((cancellation ?? attempt.scope.cancellation!).reason, value);
  return cancellation ? cancelledBy({ reason }) : resultOf(circuit, true, reason, attempt);
}

/** A timeout is copied, since other calls share it and `cause` may well be that very error. */
function withCause(reason: unknown, cause: unknown): unknown {
  if (!(reason instanceof CallTimeoutError)) return reason;
  const { circuit, key, timeoutMs } = reason;
  const copy = new CallTimeoutError(circuit, { key, timeoutMs, cause });
  countAsOne(copy, reason);
  return copy;
}
