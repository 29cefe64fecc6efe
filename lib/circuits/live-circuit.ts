import type { LiveCircuit } from '../events/incidents/recorder.js';
import type { NamedCircuit } from './named-circuit.js';
import { awaitsCall } from './readings.js';

/** What the history sees of a circuit or key. A key that has been evicted counts as closed. */
export function liveCircuit(circuit: NamedCircuit, key: string | undefined): LiveCircuit {
  const partition = circuit.peek(key);
  const { adaptive, enforce } = circuit.settings;
  const fault = circuit.faults.of(key);
  return {
    adaptive,
    dryRun: !enforce && partition?.breaker.override !== 'open',
    closed: partition?.breaker.closed ?? true,
    forcedOpen: circuit.control.overrides.get(key)?.override === 'open',
    awaitsCall: partition !== undefined && awaitsCall(partition),
    // As of long ago, since looking at the present would move the state on.
    refused: partition?.breaker.phaseAt(-Infinity).incident?.refused ?? 0,
    faulty: Boolean(fault?.failureRate || fault?.delay),
    faultEnd: circuit.faults.own(key)?.until,
    expireLimit: () => void partition?.limit(),
  };
}
