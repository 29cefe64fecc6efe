import { confirmOnClick } from './dialog.js';
import { faultText, showBadge } from './condition.js';
import { circuitLink, write } from './dom.js';
import { Table } from './table.js';
import { age, dotted, moment, subject } from './words.js';

/** The circuits as they were last read, for what a dialog says of one. */
let known = [];

export const countOverrides = ({ override, forcedKeys = 0, faults = 0 }) =>
  Boolean(override) + forcedKeys + faults;

function draw(row, item) {
  const {
    circuit: name,
    key,
    override,
    fault,
    reason,
    at,
    actor,
    instance,
    outranked,
    unused,
  } = item;
  row.lift.dataset.action = fault ? 'end-fault' : 'reset';
  row.circuit.href = circuitLink(name);
  write(row.circuit, subject(name, key));
  confirmOnClick(row.root, known.find((one) => one.name === name) ?? { name }, key);
  showBadge(row, { override, fault });
  write(row.when, `${moment(at)}, ${age(at)} ago`);
  write(
    row.why,
    dotted(faultText(item), reason, actor && `by ${actor}`, instance && `on ${instance}`),
  );
  const idle = unused && 'No call on this instance has used this key';
  write(row.warning, outranked ? 'The override of the whole circuit comes first' : idle);
}

const idOf = ({ circuit, key, fault }) => JSON.stringify([circuit, key, !fault]);

export const overridesTable = new Table('overrides', draw, idOf);

export async function refreshOverrides(read, circuits, query) {
  known = circuits;
  const any = circuits.some(countOverrides);
  if (any) await overridesTable.refresh(read, 'overrides', query);
  overridesTable.parts.root.hidden = !any;
}
