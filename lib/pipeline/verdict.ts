import { classifyError, classifyResult, isOutcome } from '../classify/classify.js';
import { FailedResultError } from '../errors.js';
import type { Outcome } from '../options/options.js';
import type { PipelineCircuit } from './contracts.js';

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

/** The error that stands for a failure: what was thrown, or a wrapper around what was returned. */
export const errorOf = ({ name, key }: PipelineCircuit, threw: boolean, value: unknown): unknown =>
  threw ? value : new FailedResultError(name, { key, result: value });
