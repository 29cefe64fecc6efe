import { counted, joined } from './words.js';

const keptKeys = ({ forcedKeys }) =>
  forcedKeys &&
  `This leaves the overrides of ${counted(forcedKeys, 'key')}: lift those under Overrides.`;

/** The server names only the first few keys that have a fault. */
function faultsAfterReset({ fault, faults = 0, keyFaults = [] }, key) {
  if (key === undefined) return faults && 'Every fault that was injected into it ends.';
  const unnamed = faults > keyFaults.length + Boolean(fault);
  return joined(
    ' ',
    keyFaults.some((one) => one.key === key)
      ? 'The fault on this key ends.'
      : unnamed && 'If this key has a fault of its own, that ends.',
    fault && 'The fault on the whole circuit goes on.',
  );
}

/** `effect` is told the circuit, and the key unless the action is for the whole circuit. */
export const ACTIONS = {
  trip: { verb: 'Trip', effect: () => 'It opens now, and recovers as usual.' },
  'probe-now': {
    verb: 'Probe now',
    local: true,
    effect: () => 'The wait ends, and the next calls are probes. If one fails, it opens again.',
  },
  'force-open': {
    verb: 'Force open',
    effect: () => 'Every call is refused until it is reset.',
  },
  'force-closed': {
    verb: 'Force closed',
    effect: () => 'It does not open, however many calls fail, until it is reset.',
  },
  reset: {
    verb: 'Reset',
    effect: (circuit, key) =>
      joined(
        ' ',
        'It closes, and its own override is lifted. Recent failures no longer count against it. The totals stay.',
        faultsAfterReset(circuit, key),
        key === undefined && keptKeys(circuit),
      ),
  },
  inject: {
    verb: 'Inject fault',
    local: true,
    effect: () => 'Real calls fail or lag, as if the dependency did, and the circuit may open.',
  },
  'end-fault': {
    verb: 'End fault',
    route: 'inject',
    local: true,
    effect({ faults, fault }, key) {
      if (key !== undefined && fault) return 'The fault on the whole circuit goes on.';
      return key === undefined && faults > Boolean(fault)
        ? 'Its own fault ends. Keys with a fault of their own keep it.'
        : 'Calls reach the dependency as usual.';
    },
  },
};

/** Shows the buttons under `root` that make sense for the circuit or key as it is. */
export function offerActions(root, { state, override, fault, keys }) {
  const waits = !override && state !== 'closed';
  const hidden = { trip: waits, 'probe-now': !waits, inject: fault, 'end-fault': !fault };
  if (keys?.open && !override && 'wide' in root.dataset) hidden['probe-now'] = false;
  for (const button of root.querySelectorAll('[data-action]')) {
    button.hidden = Boolean(hidden[button.dataset.action]);
    button.disabled = button.dataset.action === 'trip' && Boolean(override);
  }
}
