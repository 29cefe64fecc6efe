import type { NamedCircuit } from '../circuits/named-circuit.js';
import { policyTotals } from '../circuits/readings.js';
import type { CircuitSnapshot } from '../types/snapshot.js';
import { microtask } from '../pipeline/timers.js';

/** Emptied at the end of each tick. */
const cache = new Map<NamedCircuit, Partial<CircuitSnapshot>>();

/**
 * A circuit's `policyTotals`, worked out once for a scrape. prom-client and OpenTelemetry ask for
 * each metric on its own, but for all of them in one tick.
 */
export function totalsInScrape(circuit: NamedCircuit): Partial<CircuitSnapshot> {
  let totals = cache.get(circuit);
  if (!totals) {
    if (cache.size === 0) microtask(() => cache.clear());
    totals = policyTotals(circuit);
    cache.set(circuit, totals);
  }
  return totals;
}
