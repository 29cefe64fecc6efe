import * as v from 'valibot';
import { duration, parse, type Schema, syncCallback } from '../options/values.js';
import type { CircuitContext } from '../pipeline/contracts.js';

export const DEFAULT_DELAY = 200;
const DEFAULT_MAX_DELAY = 10_000;

type DelayFunction = (error: unknown, attempt: number) => unknown;

interface BackoffOptions {
  delay: number | DelayFunction;
  /** Not set only beside a function, whose waits the default does not cap. */
  maxDelay?: number;
  factor: number;
  jitter: boolean;
}

const [delayFunction, fixedDelay] = [syncCallback<DelayFunction>(), duration(0, ', or a function')];
const chosenDelay = v.nullish(duration(0));

export const delaySchema: Schema<number | DelayFunction> = v.lazy((input) =>
  typeof input === 'function' ? delayFunction : fixedDelay,
);

export const defaultMaxDelay = (delay: number): number => Math.max(DEFAULT_MAX_DELAY, delay);

/** The wait after a failed attempt, and the longest that a hint may ask for in its place. */
export function backoffAfter(
  circuit: CircuitContext,
  { delay, maxDelay, factor, jitter }: BackoffOptions,
  error: unknown,
  attempt: number,
): { waitMs: number; maxMs: number } {
  const chosen =
    typeof delay === 'function'
      ? circuit.safely('retry.delay', () =>
          parse(chosenDelay, delay(error, attempt), 'retry.delay', 'its result'),
        )
      : undefined;
  const maxMs = maxDelay ?? defaultMaxDelay(chosen ?? 0);
  if (typeof chosen === 'number') return { waitMs: Math.min(maxMs, chosen), maxMs };

  const first = typeof delay === 'number' ? delay : DEFAULT_DELAY;
  const full = Math.min(maxMs, first * factor ** (attempt - 1));
  return { waitMs: jitter ? full * Math.random() : full, maxMs };
}
