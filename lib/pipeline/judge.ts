import type { Outcome } from '../options/options.js';
import { classifyError, classifyResult, isOutcome } from '../classify/classify.js';
import { FailedResultError } from '../errors.js';
import type { Gate } from './gate.js';

/** What an attempt counts as: the user's classifier has the first word, the default the last. */
export function judge(gate: Gate, threw: boolean, value: unknown): Outcome {
  const own = threw ? gate.settings.classifyError : gate.settings.classifyResult;
  if (own) {
    const chosen = gate.safely(threw ? 'classifyError' : 'classifyResult', () => own(value));
    if (isOutcome(chosen)) return chosen;
  }
  try {
    return threw ? classifyError(value) : classifyResult(value);
  } catch {
    // Even reading a field can throw, on a proxy or a getter.
    return threw ? 'failure' : 'success';
  }
}

/** The error that stands for an attempt: what it threw, or a wrapper around a failed result. */
export const failureOf = (gate: Gate, outcome: Outcome, threw: boolean, value: unknown): unknown =>
  outcome === 'failure' && !threw
    ? new FailedResultError(gate.name, { key: gate.key, result: value })
    : value;
