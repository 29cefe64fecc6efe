import { iso, snapshotOf } from '../events/reports.js';
import type { CircuitSnapshot } from '../events/snapshot.js';
import { type OptionsInEffect, toJson } from '../options/in-effect.js';
import type { NamedCircuit } from './named-circuit.js';
import type { Partition } from './partition.js';
import { shared } from './shared-partition.js';

/** Of one key, or of the whole circuit with the sums of its keys. */
export function takeSnapshot(circuit: NamedCircuit, partition = circuit.root): CircuitSnapshot {
  const fault = circuit.faults.snapshot(partition.key);
  const openedAt = outageStart(circuit, partition);
  if (partition !== circuit.root) {
    return snapshotOf(partition, { openedAt, ...partition.policySnapshot(), fault });
  }
  const totals = { ...circuit.tally.totals };
  return snapshotOf(partition, { openedAt, totals, ...policyTotals(circuit), fault });
}

/** The fields that policies add to the snapshot of the whole circuit, with the count of its keys. */
export function policyTotals(circuit: NamedCircuit): Partial<CircuitSnapshot> {
  const whole = circuit.root.policySnapshot();
  if (circuit.keyCount > 0) whole.keys = { total: circuit.keyCount, open: circuit.openKeys };
  for (const partition of circuit.keyPartitions()) {
    for (const state of partition.states) state.addTo?.(whole);
  }
  return whole;
}

export const bulkheadLoad = (circuit: NamedCircuit): CircuitSnapshot['bulkhead'] =>
  circuit.settings.bulkhead ? policyTotals(circuit).bulkhead : undefined;

export const limitedKeys = (circuit: NamedCircuit): number | undefined =>
  circuit.settings.adaptive ? (policyTotals(circuit).keys?.limited ?? 0) : undefined;

export const optionsInEffect = ({ settings }: NamedCircuit): OptionsInEffect =>
  JSON.parse(toJson(settings)) as OptionsInEffect;

/** The outage may be older than this process. */
function outageStart({ control, app }: NamedCircuit, partition: Partition): string | undefined {
  if (partition.openedAt === undefined) return undefined;
  const ordered = control.standing(partition)?.at;
  const fleet = app.store?.openedAt(shared(partition));
  return iso(Math.min(partition.openedAt, ordered ?? Infinity, fleet ?? Infinity));
}
