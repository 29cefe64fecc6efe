import { iso, present, snapshotOf } from '../events/reports.js';
import type { CircuitSnapshot } from '../events/snapshot.js';
import { type OptionsInEffect, toJson } from '../options/in-effect.js';
import { Bulkhead } from '../pipeline/limiters/bulkhead.js';
import type { NamedCircuit } from './named-circuit.js';
import type { Partition } from './partition.js';
import { shared } from './shared-partition.js';

/** Of one key, or of the whole circuit with the sums of its keys. */
export function takeSnapshot(circuit: NamedCircuit, partition = circuit.root): CircuitSnapshot {
  const bulkhead = bulkheadLoad(circuit, partition);
  const fault = circuit.faults.snapshot(partition.key);
  const openedAt = outageStart(circuit, partition);
  if (partition !== circuit.root) return snapshotOf(partition, { openedAt, bulkhead, fault });
  const counts = { total: circuit.keyCount, open: circuit.openKeys, limited: limitedKeys(circuit) };
  const keys = counts.total > 0 ? present(counts) : undefined;
  const totals = { ...circuit.tally.totals };
  return snapshotOf(partition, { openedAt, totals, bulkhead, fault, keys });
}

/** The load on one key's bulkhead, or on all of them. */
export function bulkheadLoad(
  circuit: NamedCircuit,
  partition = circuit.root,
): CircuitSnapshot['bulkhead'] {
  if (!circuit.settings.bulkhead) return undefined;
  const partitions = partition === circuit.root ? circuit.partitions() : [partition];
  const all = partitions.flatMap(({ limiters }) => limiters.filter((l) => l instanceof Bulkhead));
  return {
    active: all.reduce((sum, { active }) => sum + active, 0),
    queued: all.reduce((sum, { queue }) => sum + queue.size, 0),
  };
}

export function limitedKeys(circuit: NamedCircuit): number | undefined {
  if (!circuit.settings.adaptive) return undefined;
  return circuit.keyPartitions().filter((partition) => partition.limit()).length;
}

export const optionsInEffect = ({ settings }: NamedCircuit): OptionsInEffect =>
  JSON.parse(toJson(settings)) as OptionsInEffect;

/** The outage may be older than this process. */
function outageStart({ control, app }: NamedCircuit, partition: Partition): string | undefined {
  if (partition.openedAt === undefined) return undefined;
  const ordered = control.standing(partition)?.at;
  const fleet = app.store?.openedAt(shared(partition));
  return iso(Math.min(partition.openedAt, ordered ?? Infinity, fleet ?? Infinity));
}
