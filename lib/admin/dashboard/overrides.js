import { confirmOnClick } from './dialog.js';
import { faultText, showBadge } from './condition.js';
import { circuitLink, fromTemplate, write } from './dom.js';
import { Table } from './table.js';
import { age, dotted, moment, subject } from './words.js';

/** The circuits as they were last read, for what a dialog says of one. */
let known = [];

export const countOverrides = ({ override, forcedKeys = 0, faults = 0 }) =>
  Boolean(override) + forcedKeys + faults;

function create({ circuit: name, key, fault }) {
  const row = fromTemplate('override-row');
  row.lift.dataset.action = fault ? 'end-fault' : 'reset';
  row.circuit.href = circuitLink(name);
  write(row.circuit, subject(name, key));
  confirmOnClick(row.root, () => ({
    key,
    circuit: known.find((one) => one.name === name) ?? { name },
  }));
  return row;
}

function draw(row, { override, fault, reason, at, actor, instance, outranked, unused }) {
  showBadge(row, { override, fault });
  write(row.when, at && `${moment(at)}, ${age(at)} ago`);
  write(
    row.why,
    dotted(faultText({ fault }), reason, actor && `by ${actor}`, instance && `on ${instance}`),
  );
  const idle = unused && 'No call on this instance has used this key';
  write(row.warning, outranked ? 'The override of the whole circuit comes first' : idle);
}

export const overridesTable = new Table('overrides', {
  idOf: ({ circuit, key, fault }) => JSON.stringify([circuit, key, !fault]),
  create,
  draw,
  holdOrder: true,
});

export async function refreshOverrides(read, circuits, query) {
  known = circuits;
  const any = circuits.some(countOverrides);
  if (any) await overridesTable.refresh(read, 'overrides', query);
  overridesTable.parts.root.hidden = !any;
}
