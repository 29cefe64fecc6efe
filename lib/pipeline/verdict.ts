import { classifyError, classifyResult, isOutcome, isRefused } from '../classify/classify.js';
import { FailedResultError } from '../errors.js';
import type { Outcome } from '../options/options.js';
import type { Attempt, PipelineCircuit, Result } from './contracts.js';

/** The value of a stream that has ended well. */
export const NOTHING = Symbol('nothing');

/** What an attempt counts as: the user's classifier has the first word, the default the last. */
export function judge(circuit: PipelineCircuit, threw: boolean, value: unknown): Outcome {
  const own = threw ? circuit.settings.classifyError : circuit.settings.classifyResult;
  if (own && value !== NOTHING) {
    const chosen = circuit.safely(threw ? 'classifyError' : 'classifyResult', () => own(value));
    if (isOutcome(chosen)) return chosen;
  }
  return threw ? classifyError(value) : classifyResult(value);
}

export function resultOf(
  { name, key }: PipelineCircuit,
  threw: boolean,
  value: unknown,
  outcome: Outcome,
  attempt: Attempt,
): Result {
  if (outcome === 'failure') {
    const error = threw ? value : new FailedResultError(name, { key, result: value });
    return { kind: 'failure', threw, value, error, attempt };
  }
  const kind = threw && isRefused(value) ? 'refusal' : 'answer';
  return { kind, threw, value, error: threw ? value : undefined, attempt };
}
