import type { NamedCircuit } from '../circuits/named-circuit.js';
import type { Partition } from '../circuits/partition.js';
import { takeSnapshot } from '../circuits/readings.js';
import type { CircuitSnapshot } from '../events/snapshot.js';

/** A circuit that is forced closed cannot open, so this is all that shows its trouble. */
function isFailing({ breaker: { override, window } }: Partition): boolean {
  if (override !== 'closed') return false;
  window.expire(performance.now());
  return window.failures * 2 > window.calls;
}

/** The outage of a circuit that is called by key began with this key's. */
function oldestOpenKey(circuit: NamedCircuit): CircuitSnapshot | undefined {
  if (circuit.openKeys === 0 || !circuit.root.breaker.closed) return undefined;
  const start = ({ openedAt = Infinity }: Partition): number => openedAt;
  const oldest = circuit.partitions().reduce((a, b) => (start(b) < start(a) ? b : a));
  return takeSnapshot(circuit, oldest);
}

/** A snapshot, with the settings and warnings that an operator needs to read it. */
export function describe(circuit: NamedCircuit, partition = circuit.root): object {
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
  });
}

export const hasBeenCalled = (partition: Partition | undefined): boolean =>
  Object.values(partition?.totals ?? {}).some(Boolean);
