import { ACTIONS } from './actions.js';
import { limitText } from './condition.js';
import { circuitLink, stamp, write } from './dom.js';
import { Table } from './table.js';
import { counted, facts, keyName, lasting, moment, number, subject } from './words.js';

/** The action's own row gives the reason. */
const cause = ({ trigger, reason }) => (trigger === 'manual' ? 'by hand' : reason);

/** By an entry's type: its tone, what happened, then the parts of why. */
const TELL = {
  opened: (entry) => ['open', 'Opened', cause(entry), entry.lastFailure?.message],
  closed: (entry) => [
    'closed',
    'Closed',
    cause(entry),
    `open for ${lasting(entry.durationMs)}`,
    `${number(entry.refused)} refused`,
  ],
  keys: ({ opened, closed, keys = [] }) => [
    opened ? 'warning' : 'closed',
    'More keys',
    opened && `${number(opened)} opened`,
    keys.map(keyName).join(', ') + (keys.length > 0 && opened > keys.length ? ', …' : ''),
    closed && `${number(closed)} closed`,
  ],
  action: ({ action, reason, options, actor }) => [
    'held',
    action === 'inject' && !options ? 'Fault ended' : (ACTIONS[action]?.done ?? action),
    reason,
    options,
    actor && `by ${actor}`,
  ],
  limited: (entry) => ['warning', 'Limited', entry.reason, limitText(entry)],
  unlimited: (entry) => [
    'closed',
    'Limit lifted',
    entry.reason,
    `limited for ${lasting(entry.durationMs)}`,
    `${number(entry.refused)} refused`,
  ],
};

function draw(row, entry) {
  // A newer release in the same fleet may write types that this page does not know.
  const [tone, what, ...why] = TELL[entry.type]?.(entry) ?? ['held', entry.type];
  const { instances = entry.instance ? [entry.instance] : [] } = entry;
  const where = instances.length > 3 ? counted(instances.length, 'instance') : instances.join(', ');
  row.root.dataset.tone = tone;
  row.circuit.href = circuitLink(entry.circuit);
  write(row.when, moment(entry.at));
  write(row.circuit, subject(entry.circuit, entry.key));
  write(row.what, what);
  const unlisted =
    entry.unlisted && `${number(entry.unlisted)} brief ones before it are not listed`;
  write(row.why, facts(...why, unlisted, where && `on ${where}`));
}

export const historyTable = new Table('history', {
  idOf: (_, place) => place,
  create: () => stamp('history-row'),
  draw,
});
