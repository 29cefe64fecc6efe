import { actionEvent } from '../events/reports.js';
import type { FaultSettings } from '../settings/schema.js';
import { quote } from '../options/values.js';
import type { NamedCircuit } from './named-circuit.js';
import type { Partition } from './partition.js';
import type { By } from './faults.js';

/** Ends the wait of one key, or of the circuit and all its keys, on this instance. */
export function probeNow(circuit: NamedCircuit, key: string | undefined, by: By): void {
  const waiting = waitingForProbe(circuit, key);
  if (waiting.length === 0) return;
  const { name, bus, control } = circuit;
  bus.batch(() => {
    bus.emit(actionEvent({ name, key }, { action: 'probe-now', ...by }));
    control.endWait(waiting, by.reason);
  });
}

/** Those that `probeNow` would move. */
export function waitingForProbe(circuit: NamedCircuit, key: string | undefined): Partition[] {
  const covered = key === undefined ? circuit.partitions() : [circuit.peek(key)];
  return covered.filter((partition): partition is Partition => !!partition?.retryAfterMs());
}

/** Starts or ends a fault on one key or on the circuit itself, on this instance. Its keys keep theirs. */
export function injectFault(
  circuit: NamedCircuit,
  key: string | undefined,
  fault: FaultSettings,
  by: By,
): void {
  const { name, place, app, bus, faults } = circuit;
  if (!app.allowFaults) {
    throw new Error(`${place}: inject() needs allowFaults: true in CircuitBreakerModule.`);
  }
  faults.set(key, fault, by, place);
  // An error object may hold anything, so the record has only what a snapshot has.
  const injected = fault ? faults.snapshot(key) : undefined;
  const facts = { options: injected && quote(injected), fault: injected, ...by };
  bus.emit(actionEvent({ name, key }, { action: 'inject', ...facts }));
}
