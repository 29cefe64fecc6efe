import { circuitPath } from './api.js';
import { RANGES, showChart } from './chart.js';
import { conditionOf, failureText, keyCountText, showStatus } from './condition.js';
import { byId, circuitLink, partsOf, write } from './dom.js';
import { refreshKeyTable } from './keys.js';
import { showRows } from './rows.js';
import { counted, dotted, number } from './words.js';

const parts = partsOf(byId('story'));

/** The link's own, or else the shortest that holds all that the server has. */
function minutesFor(wanted, { startedAt, now }) {
  const ranges = Object.keys(RANGES).map(Number);
  const uptime = (Date.parse(now) - Date.parse(startedAt)) / 60_000;
  if (ranges.includes(wanted)) return wanted;
  return ranges.find((minutes) => minutes >= uptime) ?? ranges.at(-1);
}

/** Returns the circuit, or nothing if this instance has none of that name. */
export async function refreshDetail(read, route) {
  const path = circuitPath(route.circuit);
  const answer = await read(path, { limit: 0 }).catch((error) => {
    // A proxy that has lost its servers may answer 404 too.
    if (error.status !== 404 || !error.message.includes('is not known')) throw error;
  });
  write(byId('unknown'), !answer && `This instance has no circuit named “${route.circuit}”.`);
  if (!answer) return undefined;

  const minutes = minutesFor(route.minutes, answer);
  const timeline = await read(`${path}/timeline`, { minutes });
  const { circuit } = answer;
  showCircuit(answer);
  showChart(timeline, minutes);
  showRows(byId('options'), flatten(answer.options), (row, [name, value]) => {
    write(row.name, name);
    write(row.value, String(value));
  });
  for (const link of byId('ranges').children) {
    link.href = circuitLink(circuit.name, { minutes: link.dataset.minutes });
    link.ariaCurrent = String(Number(link.dataset.minutes) === minutes);
  }
  await refreshKeyTable(read, circuit);
  return circuit;
}

function showCircuit({ circuit, openedBy }) {
  const { name, keys, window, totals, lastFailure } = circuit;
  document.title = dotted(name, conditionOf(circuit).label);
  showStatus(parts, circuit);
  write(parts.keyCount, (keys?.open || keys?.awaitingCall) && keyCountText(circuit));
  write(parts.openedBy, openedBy?.length && `Opened by ${openedBy.join(', ')}`);
  const older = lastFailure && !parts.failure.textContent;
  write(parts.older, older && `Last failure: ${failureText(lastFailure)}`);
  const judged = `Of the last ${counted(window.calls, 'call')}, ${number(window.failures)} failed`;
  write(parts.window, window.calls && judged);
  for (const [total, value] of Object.entries(totals)) {
    if (parts[total]) write(parts[total], number(value));
  }
}

/** A nested option is named by its path, as in `retry.attempts` or `rateLimit.0.limit`. */
function flatten(options, prefix = '') {
  return Object.entries(options).flatMap(([name, value]) =>
    value instanceof Object ? flatten(value, `${prefix}${name}.`) : [[prefix + name, value]],
  );
}
