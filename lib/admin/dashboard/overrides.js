import { askOnClick } from './ask.js';
import { showBadge } from './condition.js';
import { circuitLink, stamp, write } from './dom.js';
import { Table } from './table.js';
import { age, facts, moment, subject } from './words.js';

/** The circuits as they were last read, for what a dialog says of one. */
let known = [];

function create({ circuit: name, key }) {
  const row = stamp('override-row');
  row.circuit.href = circuitLink(name);
  write(row.circuit, subject(name, key));
  askOnClick(row.root, () => ({
    key,
    circuit: known.find((one) => one.name === name) ?? { name },
  }));
  return row;
}

function draw(row, { override, reason, at, actor, instance, outranked, unused }) {
  showBadge(row, { override });
  write(row.when, `${moment(at)}, ${age(at)} ago`);
  write(row.why, facts(reason, actor && `by ${actor}`, instance && `on ${instance}`));
  const idle = unused && 'No call on this instance has used this key';
  write(row.warning, outranked ? 'The override of the whole circuit comes first' : idle);
}

export const overridesTable = new Table('overrides', {
  idOf: ({ circuit, key }) => JSON.stringify([circuit, key]),
  create,
  draw,
  steady: true,
});

export async function refreshOverrides(read, circuits, query) {
  known = circuits;
  const any = circuits.some(({ override, forcedKeys }) => override || forcedKeys);
  if (any) await overridesTable.refresh(read, 'overrides', query);
  overridesTable.parts.root.hidden = !any;
}
