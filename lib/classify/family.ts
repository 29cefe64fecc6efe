import type { Verdict } from './verdict.js';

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
