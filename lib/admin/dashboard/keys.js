import { offerActions } from './actions.js';
import { circuitPath } from './api.js';
import { confirmOnClick } from './dialog.js';
import {
  causingFailure,
  faultText,
  limitText,
  nextStep,
  reasonText,
  showBadge,
  since,
} from './condition.js';
import { fromTemplate, write } from './dom.js';
import { quotaText, waitingText } from './load.js';
import { Table } from './table.js';
import { dotted, keyName, number } from './words.js';

let circuit;

function create({ key }) {
  const row = fromTemplate('key-row');
  write(row.key, keyName(key));
  confirmOnClick(row.root, () => ({ circuit, key }));
  return row;
}

function draw(row, snapshot) {
  const { successes, failures, refused } = snapshot.totals;
  showBadge(row, snapshot);
  offerActions(row.root, snapshot);
  write(
    row.why,
    dotted(
      reasonText(snapshot),
      limitText(snapshot),
      faultText(snapshot),
      causingFailure(snapshot),
    ),
  );
  write(row.when, dotted(since(snapshot), nextStep(snapshot)));
  write(row.load, dotted(waitingText(snapshot), ...(snapshot.quota ?? []).map(quotaText)));
  write(
    row.calls,
    `${number(successes)} succeeded, ${number(failures)} failed, ${number(refused)} refused`,
  );
}

export const keysTable = new Table('keys', {
  idOf: ({ key }) => key,
  create,
  draw,
  holdOrder: true,
});

export async function refreshKeyTable(read, shown) {
  circuit = shown;
  const { keys, name } = circuit;
  if (keys) await keysTable.refresh(read, `${circuitPath(name)}/keys`);
  keysTable.parts.root.hidden = !keys;
  write(keysTable.parts.count, keys && `${number(keys.open)} of ${number(keys.total)} open`);
}
