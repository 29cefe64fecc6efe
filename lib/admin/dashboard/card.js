import { arrange, joined, moment, stamp, write } from './dom.js';
import { drawTraffic, SERIES, trafficOf } from './traffic.js';

const KEYS_SHOWN = 100;
const STATES = { closed: 'Closed', open: 'Open', 'half-open': 'Half-open' };
const LEGEND = { successes: 'succeeded', failures: 'failed', refused: 'refused' };

function showState(parts, { state, override }) {
  parts.root.dataset.state = state;
  write(parts.state, override ? `Forced ${override}` : STATES[state]);
}

function outlook({ state, override, retryAfterMs }) {
  if (override) return `Stays ${override} until it is reset`;
  if (state === 'open') return `Next probe in ${Math.ceil(retryAfterMs / 1000)} s`;
  return state === 'half-open' && 'The next calls are probes';
}

/** One circuit. `ask` is called with the action, the name and, from a key's row, the key. */
export class Card {
  parts = stamp('card');
  keyRows = new Map();

  constructor(name, ask) {
    this.name = name;
    this.ask = ask;
    write(this.parts.name, name);
    this.parts.root.setAttribute('aria-label', name);
    for (const button of this.parts.root.querySelectorAll('[data-action]')) {
      button.addEventListener('click', () => ask(button.dataset.action, name));
    }
  }

  get showsKeys() {
    return this.parts.keys.open && !this.parts.keys.hidden;
  }

  show(circuit) {
    const { parts } = this;
    const { state, since, critical, enforce, reason, lastFailure, override, keys } = circuit;
    showState(parts, circuit);
    const facts = [critical && 'Critical', !enforce && 'Dry run', `Since ${moment(since)}`];
    write(parts.facts, joined(' · ', ...facts));
    write(parts.reason, reason);
    const failure = state !== 'closed' && !override && lastFailure;
    write(parts.failure, failure && `Last failure: ${failure.name}: ${failure.message}`);
    write(parts.countdown, outlook(circuit));
    parts.keys.hidden = !keys?.open;
    write(parts.keyCount, keys && `${keys.open} of ${keys.total} keys open`);
    parts.root.querySelector('[data-action=trip]').disabled = Boolean(override);
    this.showTraffic(trafficOf(this.name));
    this.showLoad(circuit);
  }

  showKeys(openKeys) {
    const rows = openKeys.slice(0, KEYS_SHOWN).map((snapshot) => {
      const row = this.keyRows.get(snapshot.key) ?? this.keyRow(snapshot.key);
      showState(row, snapshot);
      row.root.title = snapshot.reason ?? '';
      return [snapshot.key, row];
    });
    this.keyRows = new Map(rows);
    arrange(
      this.parts.keyList,
      rows.map(([, row]) => row.root),
    );
  }

  keyRow(key) {
    const row = stamp('key');
    write(row.key, key);
    const reset = () => this.ask('reset', this.name, key);
    row.root.querySelector('button').addEventListener('click', reset);
    return row;
  }

  showTraffic(traffic) {
    const words = SERIES.map((series, i) => {
      const rate = Math.round(traffic.at(-1)?.[i] ?? 0);
      write(this.parts[series], `${rate}/s ${LEGEND[series]}`);
      return `${rate} ${LEGEND[series]}`;
    });
    this.parts.chart.setAttribute('aria-label', `Calls a second: ${words.join(', ')}`);
    drawTraffic(this.parts.chart, traffic);
  }

  showLoad({ bulkhead, keys }) {
    const { parts } = this;
    parts.bulkhead.hidden = !bulkhead;
    if (!bulkhead) return;
    const { active, queued, maxConcurrent } = bulkhead;
    // Each key has slots of its own, so their sum has no single limit.
    const slots = keys
      ? `${active} active, ${maxConcurrent} a key`
      : `${active} of ${maxConcurrent}`;
    write(parts.load, `Bulkhead: ${slots}, ${queued} queued`);
    Object.assign(parts.meter, { max: maxConcurrent, value: active, hidden: Boolean(keys) });
  }
}
