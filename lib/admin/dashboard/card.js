import { offerActions } from './actions.js';
import { circuitPath } from './api.js';
import { askOnClick } from './ask.js';
import { conditionOf, showBadge, showStory } from './condition.js';
import { circuitLink, stamp, write } from './dom.js';
import { columnsOf, legendOf, peakOf, Plot } from './plot.js';
import { wake } from './poll.js';
import { Rows } from './rows.js';
import { keyName, number } from './words.js';

const KEYS_SHOWN = 5;
const SLOTS = 60;

export function createCard({ name }) {
  const card = stamp('card');
  write(card.name, name);
  card.root.setAttribute('aria-label', name);
  card.name.href = card.allKeys.href = circuitLink(name);
  card.plot = new Plot(card.area);
  card.keys.addEventListener('toggle', () => wake());
  askOnClick(card.buttons, () => ({ circuit: card.item }));
  card.keyRows = new Rows(
    card.keyList,
    ({ key }) => key,
    ({ key }) => {
      const row = stamp('card-key');
      write(row.key, keyName(key));
      askOnClick(row.root, () => ({ circuit: card.item, key }));
      return row;
    },
  );
  return card;
}

export function drawCard(card, circuit, answer) {
  const { keys, chart } = circuit;
  showStory(card, circuit);
  card.keys.hidden = !keys?.open;
  write(card.keyCount, keys && `${number(keys.open)} of ${number(keys.total)} keys open`);
  offerActions(card.buttons, circuit);
  card.root.classList.toggle('calm', conditionOf(circuit).tone === 'closed');
  write(card.load, loadText(circuit));
  if (chart) drawTraffic(card, chart, answer);
}

/** The first open keys, if the card's list is unfolded. */
export async function refreshKeys(card, read) {
  if (!card.keys.open || card.keys.hidden) return;
  const { openKeys } = await read(circuitPath(card.item.name), { limit: KEYS_SHOWN });
  card.keyRows.show(openKeys, showBadge);
}

export function loadText({ bulkhead, keys }) {
  if (!bulkhead) return undefined;
  const { active, queued, maxConcurrent } = bulkhead;
  // Each key has slots of its own, so their sum has no single limit.
  const slots = keys ? `${active} active, ${maxConcurrent} a key` : `${active} of ${maxConcurrent}`;
  return `Bulkhead: ${slots}, ${queued} queued`;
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
