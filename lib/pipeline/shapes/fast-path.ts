import type { BreakerPermit } from '../../breaker/state.js';
import { runAttempt } from '../attempt.js';
import { countedOutcome, nextSerial } from '../attribution.js';
import type { AttemptFacts, CallPlan, CircuitContext, Timed, Work } from '../contracts.js';
import { outcomeOf, recordedAs, resultOf } from '../result.js';
import { Scope } from '../scope.js';
import { readClock } from '../timers.js';
import { promiseOf } from './answer.js';

/**
 * Whether a closed breaker is all that a call meets. Any policy is a stage or a resource, so a new
 * one cannot be passed by.
 */
export function meetsOnlyBreaker(circuit: CircuitContext, plan: CallPlan, work: Work): boolean {
  if (!circuit.breaker.closed || circuit.resources.length > 0 || circuit.fault) return false;
  const { stages, timeout, cooperative } = plan.optionsUnder(circuit.settings);
  return stages === runAttempt && !timeout && !cooperative && !work.signal && !Scope.current();
}

/** Such a call can be neither refused nor cancelled, so it only needs to be counted. */
export function callPlainly(circuit: CircuitContext, work: Work): Promise<unknown> {
  const permit = circuit.breaker.admit(readClock())!;
  const attempt: PlainAttempt = {
    circuit,
    permit,
    number: 1,
    scope: undefined,
    serial: nextSerial(),
    durationMs,
  };
  circuit.breaker.sent(permit);
  circuit.inFlight++;
  circuit.budget.earn(circuit.settings.retryBudget);
  // Bound functions are cheaper to make than closures.
  return promiseOf(work, attempt).then(onValue.bind(attempt), onError.bind(attempt));
}

/** A literal, which is cheaper to make than an instance of a class. */
interface PlainAttempt extends AttemptFacts, Timed {
  readonly serial: number;
  readonly circuit: CircuitContext;
  readonly permit: BreakerPermit;
}

function durationMs(this: PlainAttempt): number {
  return this.circuit.runtime.lag.timeAwakeSince(this.permit.issuedAt);
}

function onValue(this: PlainAttempt, value: unknown): unknown {
  return end(this, false, value);
}

function onError(this: PlainAttempt, error: unknown): never {
  throw end(this, true, error);
}

function end(attempt: PlainAttempt, threw: boolean, value: unknown): unknown {
  const { circuit, permit } = attempt;
  const outcome = outcomeOf(circuit, threw, value);
  if (outcome === 'failure') recordFailure(attempt, threw, value);
  else circuit.record(permit, recordedAs(outcome), threw ? value : undefined, attempt);
  circuit.callEnded();
  return value;
}

function recordFailure(attempt: PlainAttempt, threw: boolean, value: unknown): void {
  const { circuit, permit, serial } = attempt;
  const result = resultOf(circuit, threw, value, undefined, 'failure');
  const counted = countedOutcome(circuit, { serial, waitingSince: permit.issuedAt }, result);
  circuit.record(permit, counted, result.error, attempt);
}
