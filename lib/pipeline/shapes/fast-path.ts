import type { BreakerPermit } from '../../breaker/state.js';
import { runAttempt } from '../attempt.js';
import { countedOutcome, nextSerial } from '../attribution.js';
import type { AttemptFacts, CallPlan, CircuitContext, Timed, Work } from '../contracts.js';
import { outcomeOf, resultOf } from '../result.js';
import { Scope } from '../scope.js';
import { promiseOf } from './promise-of.js';

/**
 * Whether a closed breaker is all that a call meets. Any policy is a stage or a limiter, so a new
 * one cannot be passed by.
 */
export function meetsOnlyBreaker(circuit: CircuitContext, plan: CallPlan, work: Work): boolean {
  if (!circuit.breaker.closed || circuit.limiters.length > 0 || circuit.fault) return false;
  const { stages, timeout, cooperative } = plan.optionsUnder(circuit.settings);
  return stages === runAttempt && !timeout && !cooperative && !work.signal && !Scope.current();
}

/** Such a call can be neither refused nor cancelled, so it only needs to be counted. */
export function callPlainly(circuit: CircuitContext, work: Work): Promise<unknown> {
  const permit = circuit.breaker.admit(performance.now())!;
  const attempt: PlainAttempt = {
    circuit,
    permit,
    number: 1,
    scope: undefined,
    serial: nextSerial(),
    durationMs,
  };
  circuit.breaker.sent(permit);
  circuit.callStarted();
  circuit.budget.earn(circuit.settings.retryBudget);
  return promiseOf(work, attempt).then(
    (value) => end(attempt, false, value),
    (error: unknown) => {
      throw end(attempt, true, error);
    },
  );
}

/** A literal, since constructing a class would be a tenth of the call's cost. */
interface PlainAttempt extends AttemptFacts, Timed {
  readonly serial: number;
  readonly circuit: CircuitContext;
  readonly permit: BreakerPermit;
}

function durationMs(this: PlainAttempt): number {
  return this.circuit.runtime.lag.timeAwakeSince(this.permit.issuedAt);
}

function end(attempt: PlainAttempt, threw: boolean, value: unknown): unknown {
  const { circuit, permit, serial } = attempt;
  const outcome = outcomeOf(circuit, threw, value);
  if (outcome === 'failure') {
    const result = resultOf(circuit, threw, value, undefined, outcome);
    const counted = countedOutcome(circuit, { serial, waitingSince: permit.issuedAt }, result);
    circuit.record(permit, counted, result.error, attempt);
  } else {
    circuit.record(permit, outcome, threw ? value : undefined, attempt);
  }
  circuit.callEnded();
  return value;
}
