import { circuitPath, request } from './api.js';
import { ask } from './ask.js';
import { Card } from './card.js';
import { arrange, byId, joined, moment, write } from './dom.js';
import { showHistory } from './history.js';
import { recordTraffic } from './traffic.js';

const POLL_INTERVAL = 1000;
const POLLS_PER_HISTORY = 3;
const PAGE_SIZE = 48;

let circuits = [];
let cards = new Map();
let limit = PAGE_SIZE;
let heardAt;

/** Lower comes first. */
function calm({ state, override, keys }) {
  const troubles = [state === 'open', state === 'half-open', keys?.open, override, true];
  return troubles.findIndex(Boolean);
}

const troubledFirst = (a, b) =>
  calm(a) - calm(b) || b.critical - a.critical || a.name.localeCompare(b.name);

const askAndRefresh = (action, name, key) => ask(action, name, key, () => refresh(true));

function showCircuits() {
  const wanted = byId('filter').value.trim().toLowerCase();
  const matching = circuits.filter(({ name }) => name.toLowerCase().includes(wanted));
  const shown = matching.slice(0, limit).map((circuit) => {
    const card = cards.get(circuit.name) ?? new Card(circuit.name, askAndRefresh);
    card.show(circuit);
    return card;
  });
  cards = new Map(shown.map((card) => [card.name, card]));
  arrange(
    byId('circuits'),
    shown.map((card) => card.parts.root),
  );
  byId('empty').hidden = matching.length > 0;
  byId('more').hidden = matching.length <= limit;
  write(byId('more'), `Show more (${matching.length - limit} left)`);
}

function showOverview({ instance, store, readOnly }) {
  const sharing = { up: 'Shared with the fleet', down: 'The store is away: deciding alone' }[store];
  write(byId('source'), joined(' · ', `Instance ${instance}`, sharing, readOnly && 'Read-only'));
  document.body.classList.toggle('read-only', readOnly);
  const count = (wanted) => circuits.filter(({ state }) => state === wanted).length;
  for (const badge of byId('summary').children) {
    write(badge, `${count(badge.dataset.state)} ${badge.dataset.state}`);
    badge.hidden = count(badge.dataset.state) === 0;
  }
  document.title = count('open') ? `(${count('open')} open) Circuits` : 'Circuits';
}

function showLost(error) {
  const age = heardAt && `This is how things stood at ${moment(heardAt)}.`;
  write(
    byId('lost'),
    error && joined(' ', `Lost the server (${error.message}).`, age, 'Retrying…'),
  );
  document.body.classList.toggle('stale', Boolean(error));
}

async function refresh(withHistory) {
  try {
    const answer = await request('circuits');
    heardAt = Date.now();
    circuits = answer.circuits.sort(troubledFirst);
    recordTraffic(answer);
    showOverview(answer);
    showCircuits();
    for (const card of cards.values()) {
      if (card.showsKeys) card.showKeys((await request(circuitPath(card.name))).openKeys);
    }
    if (withHistory) showHistory((await request('history?limit=100')).history);
    showLost(undefined);
  } catch (error) {
    showLost(error);
  }
}

async function poll(count) {
  await refresh(count % POLLS_PER_HISTORY === 0);
  setTimeout(() => void poll(count + 1), POLL_INTERVAL);
}

byId('filter').addEventListener('input', showCircuits);
byId('more').addEventListener('click', () => {
  limit += PAGE_SIZE;
  showCircuits();
});
void poll(0);
