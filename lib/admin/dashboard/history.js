import { elsewhere } from './api.js';
import { circuitLink, write } from './dom.js';
import { Table } from './table.js';
import { subject } from './words.js';

const { locale, timeZone } = new Intl.DateTimeFormat().resolvedOptions();

function draw(row, { circuit, key, tone, when, what, text }) {
  row.root.dataset.tone = tone;
  row.circuit.href = circuitLink(circuit);
  write(row.when, when);
  write(row.circuit, subject(circuit, key));
  write(row.what, what);
  write(row.text, text);
}

export const historyTable = new Table('history', draw);

export async function refreshHistory(read, query) {
  const asked = { ...query, rows: true, locale, timeZone };
  const { store, openElsewhere = [] } = await historyTable.refresh(read, 'history', asked);
  elsewhere.clear();
  for (const [circuit, text] of openElsewhere) elsewhere.set(circuit, text);
  const alone = 'Redis is unavailable, so this is only what this instance has seen.';
  write(historyTable.parts.warning, store === 'down' && alone);
}
