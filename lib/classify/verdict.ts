import type { Outcome } from '../options/options.js';

/** `throttled` is a failure that asks for fewer calls. `refused`, by a circuit of ours, is ignored. */
export type Verdict = Outcome | 'throttled' | 'refused';

/** Judges any value with all that it wraps. Gives nothing if no family knows it. */
export type Judge = (error: unknown) => Verdict | undefined;

/** Knows the errors of some clients by their shape, and says nothing about any other. */
export type Family = (error: object, judge: Judge) => Verdict | undefined;

export const isFailure = (verdict: Verdict | undefined): verdict is 'failure' | 'throttled' =>
  verdict === 'failure' || verdict === 'throttled';

/** What a dependency's HTTP status says. Other protocols' codes are mapped to these. */
export function verdictOfStatus(status: unknown): Verdict | undefined {
  if (typeof status !== 'number') return undefined;
  if (status === 429) return 'throttled';
  if (status === 408 || status >= 500) return 'failure';
  return status >= 400 || (status >= 300 && status <= 308) ? 'success' : undefined;
}

/** Many clients leave `name` as `'Error'`, or give all their errors the same one. */
export const isNamed = (error: { name?: unknown }, names: ReadonlySet<unknown>): boolean =>
  names.has(error.name) || names.has(error.constructor?.name);
