import type { NamedCircuit } from '../circuits/named-circuit.js';
import { waitingForProbe } from '../circuits/local-actions.js';
import { hasBeenCalled } from '../circuits/readings.js';
import type { CircuitAction } from '../types/events.js';

/** Whether a change alters how this instance treats calls, and what else its author should know. */
interface Effect {
  readonly applied: boolean;
  readonly note?: string;
  /** It is in force, on a key that no call has used. */
  readonly kept?: true;
}

const applied = (note?: string | false): Effect => ({ applied: true, note: note || undefined });
const noEffect = (note: string): Effect => ({ applied: false, note });

function unusedKeyNote(circuit: NamedCircuit, key: string): string {
  const used = circuit.keyPartitions().filter(hasBeenCalled);
  if (used.length === 0) return 'No call on this instance has used a key with this circuit.';
  const plain = (text: string): string => text.trim().toLowerCase();
  const near = used.find((other) => plain(other.key!) === plain(key));
  const hint = near ? ` Did you mean ${JSON.stringify(near.key)}?` : '';
  return `No call on this instance has used the key ${JSON.stringify(key)}.${hint}`;
}

function keptForLater(circuit: NamedCircuit, key: string | undefined): Effect | undefined {
  if (key === undefined || hasBeenCalled(circuit.peek(key))) return undefined;
  const note = `${unusedKeyNote(circuit, key)} The change is kept, in case one does.`;
  return { ...noEffect(note), kept: true };
}

function effectOfReset(circuit: NamedCircuit, key: string | undefined): Effect {
  const { overrides, forcedKeys } = circuit.control;
  if (key !== undefined && !overrides.has(key) && !hasBeenCalled(circuit.peek(key))) {
    if (circuit.peek(key)?.breaker.closed !== false) return noEffect(unusedKeyNote(circuit, key));
  }
  const kept = forcedKeys === 1 ? '1 key keeps its' : `${forcedKeys} keys keep their`;
  return applied(key === undefined && forcedKeys > 0 && `${kept} own override.`);
}

/** To be asked before the action is taken. */
export function effectOf(
  circuit: NamedCircuit,
  key: string | undefined,
  action: CircuitAction | 'end-fault',
): Effect {
  if (action === 'probe-now') return effectOfProbe(circuit, key);
  if (action === 'inject') return keptForLater(circuit, key) ?? applied();
  if (action === 'end-fault') {
    return circuit.faults.own(key)
      ? applied()
      : noEffect('It has no fault of its own on this instance.');
  }
  const { overrides } = circuit.control;
  const whole = overrides.get(undefined);
  if (key !== undefined && whole) {
    const outranked = `The whole circuit is forced ${whole.override}, which comes first.`;
    if (action !== 'reset')
      return noEffect(`${outranked} The key's override applies once that is reset.`);
    return noEffect(
      overrides.has(key) ? `${outranked} The key's own override is gone.` : outranked,
    );
  }
  if (action === 'reset') return effectOfReset(circuit, key);
  const unused = keptForLater(circuit, key);
  if (unused) return unused;
  const existing = overrides.get(key);
  if (existing?.action === action) {
    return noEffect(`It was already forced ${existing.override}. The reason is replaced.`);
  }
  const dryRun = action === 'trip' && !circuit.settings.enforce;
  return dryRun
    ? noEffect('This is a dry run, so it shows as open and calls go through.')
    : applied();
}

function effectOfProbe(circuit: NamedCircuit, key: string | undefined): Effect {
  if (waitingForProbe(circuit, key).length > 0) return applied();
  const breaker = circuit.peek(key)?.breaker;
  if (!breaker) return noEffect(unusedKeyNote(circuit, key!));
  if (breaker.override) return noEffect(`It is forced ${breaker.override}, so it has no probes.`);
  const probing = !breaker.closed || (key === undefined && circuit.openKeys > 0);
  return noEffect(
    probing ? 'There is no wait to end: the next calls are probes already.' : 'It is closed.',
  );
}
