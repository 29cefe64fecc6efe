import type { Outcome } from '../options/options.js';
import type { CircuitTotals } from '../types/snapshot.js';

export const TOTAL_OF: Record<string, keyof CircuitTotals | undefined> = {
  refused: 'refused',
  timeout: 'timeouts',
  retry: 'retries',
  fallback: 'fallbacks',
};

/** Spelled out, since a computed property is slow where every call passes. */
export function countOutcome(totals: CircuitTotals, outcome: Outcome): void {
  if (outcome === 'success') totals.successes++;
  else if (outcome === 'failure') totals.failures++;
  else totals.ignored++;
}

export const noTotals = (): CircuitTotals => ({
  successes: 0,
  failures: 0,
  ignored: 0,
  refused: 0,
  timeouts: 0,
  retries: 0,
  fallbacks: 0,
});

/** The counts of a named circuit and all its keys, which outlive resets and evictions. */
export class Tally {
  readonly totals = noTotals();
  /** Other reasons appear with their first refusal. */
  readonly refusals: Record<string, number> = { open: 0, bulkhead: 0 };
  readonly transitions = { closed: 0, open: 0, 'half-open': 0 };
}
