import { offerActions } from './actions.js';
import { circuitPath } from './api.js';
import { askOnClick } from './ask.js';
import { blamedFailure, faultText, limitText, outlook, showBadge, since } from './condition.js';
import { stamp, write } from './dom.js';
import { Table } from './table.js';
import { facts, keyName, number } from './words.js';

let circuit;

function create({ key }) {
  const row = stamp('key-row');
  write(row.key, keyName(key));
  askOnClick(row.root, () => ({ circuit, key }));
  return row;
}

function draw(row, snapshot) {
  const { successes, failures, refused } = snapshot.totals;
  showBadge(row, snapshot);
  offerActions(row.root, snapshot);
  write(
    row.why,
    facts(snapshot.reason, limitText(snapshot), faultText(snapshot), blamedFailure(snapshot)),
  );
  write(row.when, facts(since(snapshot), outlook(snapshot)));
  write(
    row.calls,
    `${number(successes)} succeeded, ${number(failures)} failed, ${number(refused)} refused`,
  );
}

export const keysTable = new Table('keys', { idOf: ({ key }) => key, create, draw, steady: true });

export async function refreshKeyTable(read, shown) {
  circuit = shown;
  const { keys, name } = circuit;
  if (keys) await keysTable.refresh(read, `${circuitPath(name)}/keys`);
  keysTable.parts.root.hidden = !keys;
  write(keysTable.parts.count, keys && `${number(keys.open)} of ${number(keys.total)} open`);
}
