import { circuitPath } from './api.js';
import { conditionOf, keyCountText, showBadge, showStatus } from './condition.js';
import { confirmOnClick } from './dialog.js';
import { circuitLink, write } from './dom.js';
import { columnsOf, drawPlot, peakOf, showLegend } from './plot.js';
import { refreshNow } from './poll.js';
import { showRows } from './rows.js';
import { joined, keyName, number } from './words.js';

const KEYS_SHOWN = 5;
const SLOTS = 60;

export function drawCard(card, circuit, answer) {
  const { name, keys, chart, foundKey } = circuit;
  card.circuit = circuit;
  card.root.ariaLabel = name;
  card.name.href = card.allKeys.href = circuitLink(name);
  showStatus(card, circuit);
  write(
    card.foundKey,
    foundKey && joined(' ', `Key ${keyName(foundKey.key)}:`, conditionOf(foundKey).label),
  );
  card.keys.hidden = !keys?.open;
  card.keys.ontoggle = () => refreshNow();
  write(card.keyCount, keys && keyCountText(circuit));
  card.root.classList.toggle('calm', conditionOf(circuit).tone === 'closed');
  if (chart) drawTraffic(card, chart, answer);
}

/** The first open keys, if the card's list is unfolded. */
export async function refreshKeys({ keys, keyList, circuit }, read) {
  if (!keys.open || keys.hidden) return;
  const { openKeys } = await read(circuitPath(circuit.name), { limit: KEYS_SHOWN });
  function draw(row, snapshot) {
    write(row.key, keyName(snapshot.key));
    showBadge(row, snapshot);
    confirmOnClick(row.root, circuit, snapshot.key);
  }
  showRows(keyList, openKeys, draw, ({ key }) => key);
}

function drawTraffic(card, { stepMs, lastAt, steps }, answer) {
  const points = steps.map(([back, successes, failures, refused]) => {
    return { at: Date.parse(lastAt) - back * stepMs, successes, failures, refused };
  });
  const columns = columnsOf(points, stepMs, SLOTS, answer);
  const peak = peakOf(columns);
  drawPlot(card, columns, SLOTS, peak);
  write(card.peak, peak ? `Peak ${number(peak)}/s` : 'No calls');
  showLegend(card, columns);
}
