import type { NamedCircuit } from '../circuits/named-circuit.js';
import type { Partition } from '../circuits/partition.js';
import { awaitsCall, awaitsKeyedCall, openKeys, takeSnapshot } from '../circuits/readings.js';
import type { CircuitSnapshot } from '../events/snapshot.js';

/** A circuit that is forced closed cannot open, so this is all that shows its trouble. */
function isFailing({ breaker: { override, window } }: Partition): boolean {
  if (override !== 'closed') return false;
  window.expire(performance.now());
  return window.failures * 2 > window.calls;
}

/** Keys that are failing come before those that were opened by hand, and then the oldest. */
export const byUrgency = (a: Partition, b: Partition): number =>
  Number(a.openedByOrder) - Number(b.openedByOrder) || (a.openedAt ?? 0) - (b.openedAt ?? 0);

/** Where only keys are open, the card shows the start and the cause of this one's outage. */
function oldestOpenKey(circuit: NamedCircuit): CircuitSnapshot | undefined {
  if (!circuit.root.breaker.closed && !awaitsKeyedCall(circuit)) return undefined;
  const [oldest] = openKeys(circuit).sort(byUrgency);
  return oldest && takeSnapshot(circuit, oldest);
}

/** Since when and why it is limited. For a circuit with only limited keys, that of the first. */
function limitCause(
  circuit: NamedCircuit,
  partition: Partition,
  snapshot: CircuitSnapshot,
): object | undefined {
  if (!snapshot.limit && !snapshot.keys?.limited) return undefined;
  const candidates = snapshot.limit ? [partition] : circuit.keyPartitions();
  for (const { key } of candidates) {
    const event = circuit.app.history.limitOf({ circuit: circuit.name, key });
    if (event) return { key, since: event.at, reason: event.reason };
  }
  return undefined;
}

/** A snapshot, with the settings and warnings that an operator needs to read it. */
export function describe(circuit: NamedCircuit, partition = circuit.root): CircuitSnapshot {
  const { critical, enforce, bulkhead } = circuit.settings;
  const { overrides, forcedKeys } = circuit.control;
  const snapshot = takeSnapshot(circuit, partition);
  const limits = bulkhead && { maxConcurrent: bulkhead.maxConcurrent, maxQueue: bulkhead.maxQueue };
  const whole = partition === circuit.root;
  const covered = whole && overrides.size > 0 ? circuit.partitions() : [partition];
  return Object.assign(snapshot, {
    critical,
    enforce,
    bulkhead: limits ? { ...snapshot.bulkhead, ...limits } : undefined,
    forcedKeys: (whole && forcedKeys) || undefined,
    oldestOpenKey: whole ? oldestOpenKey(circuit) : undefined,
    faults: (whole && circuit.faults.keys().length) || undefined,
    failing: covered.some(isFailing) || undefined,
    awaitingCall: (whole ? awaitsKeyedCall(circuit) : awaitsCall(partition)) || undefined,
    limitCause: limitCause(circuit, partition, snapshot),
  });
}
