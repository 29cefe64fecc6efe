import { offerActions } from './actions.js';
import { circuitPath } from './api.js';
import { confirmOnClick } from './dialog.js';
import { conditionOf, keyCountText, showBadge, showStatus } from './condition.js';
import { circuitLink, fromTemplate, write } from './dom.js';
import { bulkheadText, QuotaList } from './load.js';
import { columnsOf, legendOf, peakOf, Plot } from './plot.js';
import { refreshNow } from './poll.js';
import { Rows } from './rows.js';
import { joined, keyName, number } from './words.js';

const KEYS_SHOWN = 5;
const SLOTS = 60;

export function createCard({ name }) {
  const card = fromTemplate('card');
  write(card.name, name);
  card.root.setAttribute('aria-label', name);
  card.name.href = card.allKeys.href = circuitLink(name);
  card.quotaList = new QuotaList(card.quotas);
  card.plot = new Plot(card.area);
  card.keys.addEventListener('toggle', () => refreshNow());
  confirmOnClick(card.buttons, () => ({ circuit: card.item }));
  card.keyRows = new Rows(
    card.keyList,
    ({ key }) => key,
    ({ key }) => {
      const row = fromTemplate('card-key');
      write(row.key, keyName(key));
      confirmOnClick(row.root, () => ({ circuit: card.item, key }));
      return row;
    },
  );
  return card;
}

export function drawCard(card, circuit, answer) {
  const { keys, chart, foundKey } = circuit;
  showStatus(card, circuit);
  write(
    card.foundKey,
    foundKey && joined(' ', `Key ${keyName(foundKey.key)}:`, conditionOf(foundKey).label),
  );
  card.keys.hidden = !keys?.open;
  write(card.keyCount, keys && keyCountText(circuit));
  offerActions(card.buttons, circuit);
  card.root.classList.toggle('calm', conditionOf(circuit).tone === 'closed');
  write(card.load, bulkheadText(circuit));
  card.quotaList.show(circuit);
  if (chart) drawTraffic(card, chart, answer);
}

/** The first open keys, if the card's list is unfolded. */
export async function refreshKeys(card, read) {
  if (!card.keys.open || card.keys.hidden) return;
  const { openKeys } = await read(circuitPath(card.item.name), { limit: KEYS_SHOWN });
  card.keyRows.show(openKeys, showBadge);
}

function drawTraffic(card, { stepMs, lastAt, steps }, answer) {
  const points = steps.map(([back, successes, failures, refused]) => {
    return { at: Date.parse(lastAt) - back * stepMs, successes, failures, refused };
  });
  const columns = columnsOf(points, stepMs, SLOTS, answer);
  const peak = peakOf(columns);
  card.plot.draw(columns, SLOTS, peak);
  write(card.peak, peak ? `Peak ${number(peak)}/s` : 'No calls');
  for (const [series, text] of legendOf(columns)) write(card[series], text);
}
