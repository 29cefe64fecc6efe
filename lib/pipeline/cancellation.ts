import { read } from '../classify/causes.js';
import { microtask } from './timers.js';

export interface Cancellation {
  readonly reason: unknown;
  /** Where time ran out, when that time began. */
  readonly since?: number;
  /** Set where a call's cutoff has come, which is a timeout of that call alone. */
  readonly cutoff?: object;
  /** Whether a reader left, which after an item is a success. */
  readonly left?: boolean;
}

export interface Running {
  cancel(cancellation: Cancellation): void;
}

export const abortError = (message: string, cause?: unknown): Error =>
  Object.assign(new Error(message, cause === undefined ? {} : { cause }), { name: 'AbortError' });

export const readerLeft = (): Cancellation => ({
  reason: abortError('Nobody is reading the answer any more'),
  left: true,
});

/** A caller may abort with anything, but nested calls reject with an `Error`. */
export const forNested = (cancellation: Cancellation): Cancellation =>
  typeof read(cancellation.reason, 'stack') === 'string'
    ? cancellation
    : { reason: abortError('The enclosing call was cancelled', cancellation.reason) };

/** Far below what would fill the stack. */
const MAX_DEPTH = 100;

const underWay: Cancellation[] = [];

/** Runs a step that hands a cancellation further in. */
export function spread(cancellation: Cancellation, step: () => void): void {
  if (underWay.length >= MAX_DEPTH) return microtask(() => spread(cancellation, step));
  underWay.push(cancellation);
  try {
    step();
  } finally {
    underWay.pop();
  }
}

/** Knows one of ours again when it comes back through a signal that the work passed on. */
export const spreading = (reason: unknown): Cancellation | undefined =>
  underWay.find((cancellation) => cancellation.reason === reason);
