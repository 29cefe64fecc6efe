import { offerActions } from './actions.js';
import { circuitPath } from './api.js';
import { showBadge, showKeyStatus } from './condition.js';
import { confirmOnClick } from './dialog.js';
import { write } from './dom.js';
import { quotaText, waitingText } from './load.js';
import { Table } from './table.js';
import { dotted, keyName, number } from './words.js';

let circuit;

function draw(row, snapshot) {
  const { successes, failures, refused } = snapshot.totals;
  write(row.key, keyName(snapshot.key));
  showBadge(row, snapshot);
  offerActions(row.root, snapshot);
  confirmOnClick(row.root, circuit, snapshot.key);
  showKeyStatus(row, snapshot);
  write(row.load, dotted(waitingText(snapshot), ...(snapshot.quota ?? []).map(quotaText)));
  const calls = `${number(successes)} succeeded, ${number(failures)} failed`;
  write(row.calls, `${calls}, ${number(refused)} refused`);
}

export const keysTable = new Table('keys', draw, ({ key }) => key);

export async function refreshKeyTable(read, shown) {
  circuit = shown;
  const { keys, name } = circuit;
  if (keys) await keysTable.refresh(read, `${circuitPath(name)}/keys`);
  keysTable.parts.root.hidden = !keys;
  write(keysTable.parts.count, keys && `${number(keys.open)} of ${number(keys.total)} open`);
}
