// What snapshots, metrics, the health check and the admin routes read from a circuit.
import { iso, lastFailure, present, windowCounts } from '../events/reports.js';
import type { CircuitSnapshot } from '../types/snapshot.js';
import { type OptionsInEffect, toJson } from '../options/in-effect.js';
import type { ManualControl } from './manual-control.js';
import type { NamedCircuit } from './named-circuit.js';
import type { Partition } from './partition.js';

/** Of one key, or of the whole circuit with the sums of its keys. */
export function takeSnapshot(circuit: NamedCircuit, partition = circuit.root): CircuitSnapshot {
  const { key, breaker } = partition;
  const isWhole = key === undefined;
  const { state } = breaker.phaseAt(performance.now());
  const start = outageStart(circuit, partition);
  return present({
    name: circuit.name,
    key,
    state,
    since: iso(partition.since),
    openedAt: start === undefined ? undefined : iso(start),
    override: breaker.override,
    reason: partition.episode?.reason,
    retryAfterMs: partition.retryAfterMs(),
    window: windowCounts(partition),
    totals: { ...(isWhole ? circuit.tally : partition).totals },
    lastFailure: lastFailure(partition),
    ...(isWhole ? policyTotals(circuit) : partition.policySnapshot()),
    fault: circuit.faults.snapshot(key),
  });
}

/** The fields that policies add to the whole circuit's snapshot. It visits every key, so it is slow. */
export function policyTotals(circuit: NamedCircuit): Partial<CircuitSnapshot> {
  const whole = circuit.root.policySnapshot();
  if (circuit.keyCount === 0) return whole;
  const open = openKeys(circuit).length;
  whole.keys = { total: circuit.keyCount, open };
  if (circuit.openKeys > open) whole.keys.awaitingCall = circuit.openKeys - open;
  if (circuit.root.paced) whole.keys.limited = 0;
  for (const partition of circuit.keyPartitions()) addKey(whole, partition.policySnapshot());
  return whole;
}

function addKey(whole: Partial<CircuitSnapshot>, key: Partial<CircuitSnapshot>): void {
  const { limit, bulkhead, quota = [], waiting } = key;
  if (limit) whole.keys!.limited = (whole.keys!.limited ?? 0) + 1;
  if (bulkhead) whole.bulkhead!.active += bulkhead.active;
  if (bulkhead) whole.bulkhead!.queued += bulkhead.queued;
  // A quota holds for each key, so the whole circuit shows the key that is nearest to it.
  whole.quota?.forEach((window, i) => (window.used = Math.max(window.used, quota[i]!.used)));
  if (!waiting) return;
  const longer = (whole.waiting?.longestMs ?? -1) < waiting.longestMs ? waiting : whole.waiting!;
  whole.waiting = { ...longer, calls: waiting.calls + (whole.waiting?.calls ?? 0) };
}

/** The keys that are open or half-open, but for those that only await a call. */
export function openKeys(circuit: NamedCircuit): Partition[] {
  if (circuit.openKeys === 0) return [];
  return circuit.keyPartitions().filter((key) => !key.breaker.closed && !key.awaitsCall);
}

export const hasBeenCalled = (partition: Partition | undefined): boolean =>
  Object.values(partition?.totals ?? {}).some(Boolean);

/** A circuit that is only called by key stays half-open after a trip, until a key has closed. */
export const awaitsKeyedCall = ({ root, keyCount }: NamedCircuit): boolean =>
  keyCount > 0 && root.awaitsCall && !hasBeenCalled(root);

export const optionsInEffect = ({ settings }: NamedCircuit): OptionsInEffect =>
  JSON.parse(toJson(settings)) as OptionsInEffect;

/** When its override took effect. That of a key has none while the whole circuit is forced closed. */
export function overrideStart(control: ManualControl, partition: Partition): number | undefined {
  const override = control.standing(partition);
  return (
    override && Math.max(override.at, override.key === undefined ? 0 : control.heldClosedUntil)
  );
}

/** When the present outage began, on the wall clock. That may be before this process started. */
function outageStart(circuit: NamedCircuit, partition: Partition): number | undefined {
  const openedAt = partition.episode?.openedAt;
  if (openedAt === undefined) return undefined;
  const ordered = overrideStart(circuit.control, partition);
  const fleet = partition.observer?.openedAt();
  return Math.min(openedAt, ordered ?? Infinity, fleet ?? Infinity);
}
