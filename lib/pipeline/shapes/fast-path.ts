import type { BreakerPermit } from '../../breaker/state.js';
import { runAttempt } from '../attempt.js';
import { countedOutcome, nextSerial, type FailedAttempt } from '../attribution.js';
import type { AttemptFacts, CallPlan, CircuitContext, Timed, Work } from '../contracts.js';
import { resultOf } from '../result.js';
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
export class PlainAttempt implements AttemptFacts, FailedAttempt, Timed {
  readonly number = 1;
  readonly scope = undefined;
  readonly serial = nextSerial();
  private readonly permit: BreakerPermit;

  constructor(private readonly circuit: CircuitContext) {
    this.permit = circuit.breaker.admit(performance.now())!;
  }

  get waitingSince(): number {
    return this.permit.issuedAt;
  }

  run(work: Work): Promise<unknown> {
    const { circuit } = this;
    circuit.callStarted();
    circuit.budget.earn(circuit.settings.retryBudget);
    return promiseOf(work, this).then(
      (value) => this.end(false, value),
      (error: unknown) => {
        throw this.end(true, error);
      },
    );
  }

  durationMs(): number {
    return this.circuit.runtime.lag.timeAwakeSince(this.waitingSince);
  }

  private end(threw: boolean, value: unknown): unknown {
    const { circuit } = this;
    const result = resultOf(circuit, threw, value);
    circuit.record(this.permit, countedOutcome(circuit, this, result), result.error, this);
    circuit.callEnded();
    return value;
  }
}
