// What the families of errors are asked, and what they can answer.
import type { Outcome } from '../options/options.js';

/** A failure that a rule knows: one that asks for fewer calls, one of time, or any other. */
export type KnownFailure = 'throttled' | 'timeout' | 'failure';

/**
 * What an error says about the dependency. Two are finer cases of `ignored`: `refused`, by a circuit
 * of ours, and `aftermath`, for a statement in a transaction that had already failed.
 */
export type Verdict = Outcome | KnownFailure | 'refused' | 'aftermath';

export const isFailure = (verdict: Verdict | undefined): verdict is KnownFailure =>
  verdict === 'failure' || verdict === 'throttled' || verdict === 'timeout';

/** What a dependency's HTTP status says. Other protocols' codes are mapped to these. */
export function verdictOfStatus(status: unknown): Verdict | undefined {
  if (typeof status !== 'number') return undefined;
  if (status === 429) return 'throttled';
  if (status === 408 || status === 504) return 'timeout';
  if (status >= 500) return 'failure';
  return status >= 400 || (status >= 300 && status <= 308) ? 'success' : undefined;
}

const GRAVEST_FIRST = [
  'failure',
  'timeout',
  'throttled',
  undefined,
  'retryable',
  'success',
  'refused',
  'aftermath',
  'ignored',
] as const;

/** Among several errors the gravest decides, and one that no family knows may be a failure. */
export const gravest = (verdicts: (Verdict | undefined)[]): Verdict | undefined =>
  GRAVEST_FIRST.find((verdict) => verdicts.includes(verdict));

/** Any object that was thrown or returned. The fields that are named are those looked into. */
export interface Fields {
  readonly [name: string | symbol]: unknown;
  readonly cause?: Fields;
  readonly config?: Fields;
  readonly data?: Fields;
  readonly extensions?: Fields;
  readonly response?: Fields;
}

/** Knows the errors of some clients by their shape, and says nothing about any other. */
export type Family = (error: Fields, judge: Judge) => Verdict | undefined;

/** Judges any value with all that it wraps. Gives nothing if no family knows it. */
export type Judge = (error: unknown) => Verdict | undefined;

/** Many clients leave `name` as `'Error'`, or give all their errors the same one. */
export const isNamed = (error: Fields, names: ReadonlySet<unknown>): boolean =>
  names.has(error.name) || names.has(error.constructor?.name);
