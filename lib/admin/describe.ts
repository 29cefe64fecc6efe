import type { NamedCircuit } from '../circuits/named-circuit.js';
import type { Partition } from '../circuits/partition.js';
import { awaitsKeyedCall, openKeys, overrideStart, takeSnapshot } from '../circuits/readings.js';
import { iso, toWallTime, windowCounts } from '../events/reports.js';
import type { CircuitSnapshot } from '../types/snapshot.js';

const FAULTY_KEYS_NAMED = 3;

/** A circuit that is forced closed cannot open, so this is all that shows its trouble. */
const isFailing = (partition: Partition): boolean =>
  partition.breaker.override === 'closed' && windowCounts(partition).failureRate > 50;

/** Keys that are failing come before those that were opened by hand, and then the oldest. */
export const byUrgency = ({ episode: a }: Partition, { episode: b }: Partition): number =>
  Number(a?.openedByOrder) - Number(b?.openedByOrder) || (a?.openedAt ?? 0) - (b?.openedAt ?? 0);

/** Where only keys are open, the card tells of this one's outage: a real one before a drill. */
function oldestOpenKey(circuit: NamedCircuit): object | undefined {
  if (!circuit.root.breaker.closed && !awaitsKeyedCall(circuit)) return undefined;
  const open = openKeys(circuit).sort(byUrgency);
  const oldest =
    open.find(({ key }) => circuit.recorder.current('open', key)?.cause !== 'fault') ?? open[0];
  return oldest && { ...takeSnapshot(circuit, oldest), openCause: openCause(circuit, oldest) };
}

/** Since when it is open for its present cause, as the history has it, and what that cause is. */
function openCause(circuit: NamedCircuit, partition: Partition): object | undefined {
  if (partition.breaker.closed) return undefined;
  const forcedAt = overrideStart(circuit.control, partition);
  const { reason } = partition.episode!;
  if (forcedAt !== undefined) return { since: iso(forcedAt), reason };
  const period = circuit.recorder.current('open', partition.key);
  if (!period) return undefined;
  const { start, cause, opening } = period;
  return {
    since: opening?.at ?? iso(toWallTime(start)),
    reason: opening?.reason ?? reason,
    drill: cause === 'fault' || undefined,
    failed: (opening && 'lastFailure' in opening) || undefined,
  };
}

function keyFaults({ faults }: NamedCircuit): object[] | undefined {
  const keys = faults.keys().filter((key) => key !== undefined);
  if (keys.length === 0) return undefined;
  return keys.slice(0, FAULTY_KEYS_NAMED).map((key) => ({ key, fault: faults.snapshot(key) }));
}

/** Since when and why it is limited. For a circuit with only limited keys, that of the first. */
function limitCause(
  circuit: NamedCircuit,
  partition: Partition,
  snapshot: CircuitSnapshot,
): object | undefined {
  if (!snapshot.limit && !snapshot.keys?.limited) return undefined;
  const { recorder } = circuit;
  const period = snapshot.limit
    ? recorder.current('limit', partition.key)
    : recorder.all('limit')[0];
  return period && { key: period.key, since: period.opening!.at, reason: period.opening!.reason };
}

/** A snapshot, with the settings and warnings that an operator needs to read it. */
export function describe(circuit: NamedCircuit, partition = circuit.root): CircuitSnapshot {
  const { critical, enforce, bulkhead } = circuit.settings;
  const { overrides, forcedKeys } = circuit.control;
  const snapshot = takeSnapshot(circuit, partition);
  const limits = bulkhead && { maxConcurrent: bulkhead.maxConcurrent, maxQueue: bulkhead.maxQueue };
  const whole = partition === circuit.root;
  const covered = whole && overrides.size > 0 ? circuit.partitions() : [partition];
  const faults = (whole && circuit.faults.keys().length) || undefined;
  return Object.assign(snapshot, {
    critical,
    enforce,
    bulkhead: limits ? { ...snapshot.bulkhead, ...limits } : undefined,
    forcedKeys: (whole && forcedKeys) || undefined,
    oldestOpenKey: whole ? oldestOpenKey(circuit) : undefined,
    faults,
    keyFaults: faults && keyFaults(circuit),
    failing: covered.some(isFailing) || undefined,
    awaitingCall: (whole ? awaitsKeyedCall(circuit) : partition.awaitsCall) || undefined,
    openCause: openCause(circuit, partition),
    limitCause: limitCause(circuit, partition, snapshot),
  });
}
