import type { Permit } from '../breaker/state.js';
import { Attempt } from './attempt.js';
import type { Gate, Plan } from './gate.js';
import { failureOf, judge } from './judge.js';

/** Whether the circuit is closed, and nothing could delay, cancel, repeat or replace the call. */
export function isPlain({ settings, breaker }: Gate, plan: Plan): boolean {
  const staged = (plan.timeout ?? settings.timeout) || (plan.retry ?? settings.retry);
  const wrapped = settings.bulkhead || plan.fallback || plan.signal;
  return !staged && !wrapped && breaker.closed && !Attempt.current();
}

/** A call with no stage but the breaker has only to be counted, at half the cost. */
export function callPlain<Args extends unknown[]>(
  gate: Gate,
  method: (...args: Args) => unknown,
  self: unknown,
  ...args: Args
): Promise<unknown> {
  const startedAt = gate.timed ? performance.now() : NaN;
  const permit = gate.breaker.admit(startedAt)!;
  gate.callStarted();
  gate.budget.earn(gate.settings.retryBudget);
  let result: unknown;
  try {
    result = method.apply(self, args);
  } catch (error) {
    result = Promise.reject(error);
  }
  return Promise.resolve(result).then(
    (value) => {
      count(gate, permit, false, value);
      return value;
    },
    (error: unknown) => {
      count(gate, permit, true, error);
      throw error;
    },
  );
}

function count(gate: Gate, permit: Permit, threw: boolean, value: unknown): void {
  const outcome = judge(gate, threw, value);
  gate.settle(permit, outcome, permit.issuedAt, failureOf(gate, outcome, threw, value));
  gate.callEnded();
}
