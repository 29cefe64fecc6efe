import type { NamedCircuit } from '../circuits/named-circuit.js';
import { hasBeenCalled } from '../circuits/readings.js';
import { iso } from '../events/reports.js';
import type { CircuitSnapshot } from '../types/snapshot.js';

/** An override or an injected fault that is in force. */
interface Row extends Pick<CircuitSnapshot, 'key' | 'override' | 'reason' | 'fault'> {
  circuit: string;
  at?: string;
  actor?: string;
  instance?: string;
  /** The whole circuit has an override, which comes first. */
  outranked?: true;
  /** No call on this instance has used the key, as far as it remembers. */
  unused?: true;
}

function rowsOf(circuit: NamedCircuit): Row[] {
  const { name, control, faults } = circuit;
  const target = (key: string | undefined): Row => ({
    circuit: name,
    key,
    unused: (key !== undefined && !hasBeenCalled(circuit.peek(key))) || undefined,
  });
  const forced = [...control.overrides.values()].map(
    ({ key, override, reason, at, actor, instance }) => {
      const outranked = (key !== undefined && control.overrides.has(undefined)) || undefined;
      return { ...target(key), override, reason, at: iso(at), actor, instance, outranked };
    },
  );
  const injected = faults
    .keys()
    .map((key) => ({ ...target(key), ...faults.own(key)?.origin, fault: faults.snapshot(key) }));
  return [...forced, ...injected];
}

/** What a search looks at. */
export function textsOfOverride(row: Row): (string | undefined)[] {
  const { circuit, key, override, reason, actor, instance } = row;
  const label = override ? `Forced ${override}` : 'Fault injected';
  return [circuit, key, label, reason, actor, instance];
}

/** Those on whole circuits come first, and then the newest. */
export function overridesOf(circuits: readonly NamedCircuit[]): Row[] {
  const keyed = ({ key }: Row): number => Number(key !== undefined);
  const time = ({ at }: Row): number => Date.parse(at!);
  return circuits.flatMap(rowsOf).sort((a, b) => keyed(a) - keyed(b) || time(b) - time(a));
}
