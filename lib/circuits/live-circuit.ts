import type { LiveCircuit } from '../events/incidents/live-circuit.js';
import type { NamedCircuit } from './named-circuit.js';
import { awaitsCall, outageStart } from './readings.js';

/** What the history sees of a circuit or key. A key that has been evicted counts as closed. */
export function liveCircuit(circuit: NamedCircuit, key: string | undefined): LiveCircuit {
  const partition = circuit.peek(key);
  const { adaptive, enforce } = circuit.settings;
  return {
    adaptive,
    dryRun: !enforce && partition?.breaker.override !== 'open',
    closed: partition?.breaker.closed ?? true,
    // As of its opening, since a trip of many keys can take longer than its own wait.
    keysHeldOpen: circuit.control.holdsKeysOpen(
      partition?.breaker.phaseAt(-Infinity).incident?.openedAt,
    ),
    hasSucceeded: Boolean(partition?.totals.successes),
    awaitsCall: partition !== undefined && awaitsCall(partition),
    faultEnd: circuit.faults.own(key)?.until,
    outageStart() {
      // The whole circuit's order has a period of its own.
      const ofKey = key !== undefined && circuit.control.holdsKeysOpen();
      return ofKey
        ? circuit.control.overrides.get(key)?.at
        : partition && outageStart(circuit, partition);
    },
    expireLimit: () => void partition?.limit(),
  };
}
