import { byId, joined, lasting, moment, write } from './dom.js';

const DONE = {
  trip: 'Tripped',
  'force-open': 'Forced open',
  'force-closed': 'Forced closed',
  reset: 'Reset',
  configure: 'Configured',
};

/** What happened, then the parts of why. */
function describe(entry) {
  const { type, reason, lastFailure } = entry;
  if (type === 'opened') return ['Opened', reason, lastFailure?.message];
  if (type === 'closed') {
    return ['Closed', reason, `open for ${lasting(entry.durationMs)}`, `${entry.refused} refused`];
  }
  if (type === 'keys') return ['More keys', `${entry.opened} opened`, `${entry.closed} closed`];
  return [DONE[entry.action], reason, entry.options];
}

export function showHistory(history) {
  const body = byId('history');
  byId('no-history').hidden = history.length > 0;
  while (body.rows.length > history.length) body.deleteRow(-1);
  history.forEach((entry, i) => {
    const row = body.rows[i] ?? body.insertRow();
    const [what, ...why] = describe(entry);
    const texts = [
      moment(entry.at),
      joined(' / ', entry.circuit, entry.key),
      what,
      joined(' · ', ...why, entry.instance && `on ${entry.instance}`),
    ];
    texts.forEach((text, column) => write(row.cells[column] ?? row.insertCell(), text));
  });
}
