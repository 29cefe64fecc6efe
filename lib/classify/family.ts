import type { Verdict } from './verdict.js';

/** Knows the errors of some clients by their shape, and says nothing about any other. */
export type Family = (error: object, judge: Judge) => Verdict | undefined;

/** Judges any value with all that it wraps. Gives nothing if no family knows it. */
export type Judge = (error: unknown) => Verdict | undefined;

/** Many clients leave `name` as `'Error'`, or give all their errors the same one. */
export const isNamed = (error: { name?: unknown }, names: ReadonlySet<unknown>): boolean =>
  names.has(error.name) || names.has(error.constructor?.name);
