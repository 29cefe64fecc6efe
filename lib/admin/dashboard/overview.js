import { drawCard, refreshKeys } from './card.js';
import { conditionOf } from './condition.js';
import { byId, write } from './dom.js';
import { countOverrides } from './overrides.js';
import { refreshNow, refreshAfterTyping } from './poll.js';
import { holdOrder, releaseOrder, rowsIn, showRows } from './rows.js';
import { counted, number } from './words.js';

const PAGE_SIZE = 48;
/** Servers and proxies limit the length of a URL. */
const MAX_QUERY = 4000;
const byName = new Intl.Collator(undefined, { numeric: true });

const cards = byId('circuits');
const nameOf = ({ name }) => name;
let answer = { circuits: [] };
let limit = PAGE_SIZE;

const worstFirst = (a, b) =>
  conditionOf(a).rank - conditionOf(b).rank ||
  b.critical - a.critical ||
  byName.compare(a.name, b.name);

/** When the cards were read, if they have been. */
export const overviewTime = () => answer.now;

export const filterText = () => byId('filter').value.trim();

export async function refreshOverview(read) {
  const asked = chartsWanted();
  answer = await read('circuits', { charts: JSON.stringify(asked), search: filterText() });
  answer.circuits.sort(worstFirst);
  showSummary(answer.circuits);
  showCards();
  // Which cards there are is known only after the first answer.
  if (asked.length === 0 && chartsWanted().length > 0) return refreshOverview(read);
  for (const card of rowsIn(cards).values()) await refreshKeys(card, read);
  return answer.circuits;
}

/** The cards from the top of the window on. */
function chartsWanted() {
  let length = 0;
  return [...rowsIn(cards)]
    .filter(([, { root }]) => root.getBoundingClientRect().bottom > -innerHeight)
    .map(([name]) => name)
    .slice(0, PAGE_SIZE)
    .filter((name) => (length += new URLSearchParams({ name }).toString().length + 4) < MAX_QUERY);
}

function showCards() {
  const wanted = filterText().toLowerCase();
  const matching = answer.circuits.filter(
    ({ name, foundKey }) => foundKey ?? name.toLowerCase().includes(wanted),
  );
  const first = holdOrder(cards, matching, nameOf).slice(0, limit);
  showRows(cards, first, (card, one) => drawCard(card, one, answer), nameOf);
  byId('empty').hidden = matching.length > 0;
  byId('more').hidden = matching.length <= limit;
  write(byId('more'), `Show more (${matching.length - limit} left)`);
}

function showSummary(circuits) {
  const tones = circuits.map((circuit) => conditionOf(circuit).tone);
  const count = (tone) => tones.filter((other) => other === tone).length;
  for (const badge of byId('summary').querySelectorAll('[data-label]')) {
    const { tone, label } = badge.dataset;
    const total = count(tone) + (tone === 'closed' ? count('held') : 0);
    write(badge, `${number(total)} ${label}`);
    badge.hidden = total === 0;
  }
  const forced = circuits.reduce((sum, one) => sum + countOverrides(one), 0);
  write(byId('override-count'), counted(forced, 'override'));
  byId('override-count').parentElement.hidden = forced === 0;
  const open = count('open') + count('half-open');
  document.title = open ? `(${open} open) Circuits` : 'Circuits';
}

byId('filter').addEventListener('input', () => {
  releaseOrder();
  showCards();
  refreshAfterTyping();
});
byId('more').addEventListener('click', () => {
  limit += PAGE_SIZE;
  showCards();
  refreshNow();
});
byId('override-count').addEventListener('click', (event) => {
  event.preventDefault();
  byId('overrides-section').focus();
});
