import { read } from '../classify/causes.js';
import {
  classifyError,
  classifyResult,
  declareFailure,
  isOutcome,
  isRefused,
} from '../classify/classify.js';
import { discard } from '../classify/response.js';
import { CallTimeoutError, FailedResultError } from '../errors.js';
import type { Outcome } from '../options/options.js';
import { countAsOne } from './attribution.js';
import type { Cancellation } from './cancellation.js';
import type { Attempt, CircuitContext, Result } from './contracts.js';

/** The value of a stream that has ended well. */
export const NOTHING = Symbol('nothing');

/** Whether its caller has no answer yet, be that the dependency's fault or not. */
export const hasFailed = (outcome: Outcome): boolean =>
  outcome === 'failure' || outcome === 'retryable';

/** What the breaker, the limits and the totals hear of an outcome. */
export const recordedAs = (outcome: Outcome): Outcome =>
  outcome === 'retryable' ? 'ignored' : outcome;

/** Classifies what the work returned or threw. */
export function resultOf(
  circuit: CircuitContext,
  threw: boolean,
  value: unknown,
  attempt?: Attempt,
  outcome = outcomeOf(circuit, threw, value),
): Result {
  const failed = hasFailed(outcome);
  const refused = threw && !failed && isRefused(value);
  let error = threw ? value : undefined;
  if (failed && !threw) {
    error = new FailedResultError(circuit.name, { key: circuit.key, result: value });
  }
  return { outcome, threw, value, error, refused, attempt };
}

/** The user's classifier has the first word, and the default the last. */
export function outcomeOf(circuit: CircuitContext, threw: boolean, value: unknown): Outcome {
  const own = threw ? circuit.settings.classifyError : circuit.settings.classifyResult;
  const chosen = own && value !== NOTHING ? chosenBy(own, circuit, threw, value) : undefined;
  if (threw) declareFailure(value, chosen === 'failure' || isInjected(circuit, value));
  return chosen ?? (threw ? classifyError(value) : classifyResult(value));
}

const isInjected = ({ fault }: CircuitContext, error: unknown): boolean =>
  fault !== undefined && (error === fault.error || read(error, 'name') === 'InjectedFault');

function chosenBy(
  classify: (value: unknown) => unknown,
  circuit: CircuitContext,
  threw: boolean,
  value: unknown,
): Outcome | undefined {
  const chosen = circuit.safely(threw ? 'classifyError' : 'classifyResult', () => classify(value));
  return isOutcome(chosen) ? chosen : undefined;
}

export const cancelledBy = ({ reason }: Cancellation): Result => ({
  outcome: 'failure',
  threw: true,
  value: reason,
  error: reason,
});

/** Whether the caller should get it as it is, with no retry, hedge or fallback. */
export const isAnswer = ({ outcome, refused }: Result): boolean => !hasFailed(outcome) && !refused;

/** Frees what a result holds, when it will not be the answer. */
export function drop({ value, attempt }: Result): void {
  void discard(value);
  attempt?.stop?.();
}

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
