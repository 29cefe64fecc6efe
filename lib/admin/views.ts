import type { Catalog } from '../circuits/catalog.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import type { Partition } from '../circuits/partition.js';
import { openKeys, optionsInEffect, takeSnapshot } from '../circuits/readings.js';
import { defaultInstance } from '../circuits/store.js';
import type { HistoryEntry } from '../types/events.js';
import { MINUTE } from '../events/per-minute.js';
import { iso } from '../events/reports.js';
import type { CircuitSnapshot } from '../types/snapshot.js';
import { byUrgency, describe } from './describe.js';
import { openElsewhere } from './history/open-elsewhere.js';
import { rowsOf, textOfRow } from './history/rows.js';
import { timeFormat } from './history/wording.js';
import { overridesOf, textsOfOverride } from './overrides.js';
import { findCircuit, pageOf, QUERIES, readQuery, type Request } from './requests.js';
import { STEP_MS, type Timeline } from './timeline.js';

const CHART_SPAN = 5 * MINUTE;
/** The step under way, and the one before it. */
const RECENT_SPAN = 2 * STEP_MS;
/** In percent. With less, the odd refusal of a burst would make a healthy circuit's badge flicker. */
const REFUSED_SHARE_TO_WATCH = 10;

/** Open keys come first, then those that are forced closed or limited. */
function rank(partition: Partition): number {
  if (!partition.breaker.closed) return partition.awaitsCall ? 2 : 0;
  return partition.breaker.override || partition.limit() ? 1 : 3;
}

/** What a search of the entries looks at. */
function textsOfEntry(entry: HistoryEntry): (string | undefined)[] {
  const { circuit, key, type, instance } = entry;
  const more = entry.type === 'keys' ? (entry.keys ?? []) : [entry.reason];
  const action = entry.type === 'action' ? [entry.action, entry.actor] : [];
  const failure = entry.type === 'opened' ? entry.lastFailure?.message : undefined;
  return [circuit, key, type, instance, failure, ...action, ...more];
}

/** What the routes that only read answer. */
export class Views {
  constructor(
    private readonly catalog: Catalog,
    private readonly samples: Timeline,
  ) {}

  /** Which process answers. Its counts are its own, and end with it. */
  source(): { instance: string; store?: string; startedAt: string; now: string } {
    const { store } = this.catalog;
    const instance = store?.instance ?? defaultInstance();
    return { instance, store: store?.status, startedAt: iso(this.samples.startedAt), now: iso() };
  }

  list({ query }: Request): object {
    const { charts, search } = readQuery(QUERIES.list, query);
    const charted = new Set(charts);
    const circuits = [...this.catalog.circuits.values()].map((circuit) => {
      const card = this.describe(circuit);
      if (charted.has(circuit.name)) Object.assign(card, { chart: this.chart(circuit) });
      if (search.trim()) Object.assign(card, { foundKey: this.foundKey(circuit, search) });
      return card;
    });
    return { circuits };
  }

  async show({ params: { name }, query }: Request): Promise<object> {
    const { limit } = readQuery(QUERIES.circuit, query);
    const circuit = findCircuit(this.catalog, name);
    const open = openKeys(circuit).sort(byUrgency).slice(0, limit);
    const snapshots = open.map((partition) => takeSnapshot(circuit, partition));
    const openedBy = await this.catalog.store?.openedBy(circuit.root);
    const options = optionsInEffect(circuit);
    return { circuit: this.describe(circuit), openKeys: snapshots, options, openedBy };
  }

  timeline({ params: { name }, query }: Request): object {
    const { minutes } = readQuery(QUERIES.timeline, query);
    const points = this.samples.points(findCircuit(this.catalog, name), minutes * MINUTE);
    return { stepMs: STEP_MS, points: points.map((point) => ({ ...point, at: iso(point.at) })) };
  }

  keys({ params: { name }, query }: Request): object {
    const circuit = findCircuit(this.catalog, name);
    const sorted = circuit.keyPartitions().sort((a, b) => rank(a) - rank(b) || byUrgency(a, b));
    const { total, page } = pageOf(sorted, readQuery(QUERIES.keys, query), ({ key }) => [key]);
    return { total, keys: page.map((partition) => this.describe(circuit, partition)) };
  }

  overrides({ query }: Request): object {
    const { circuit: name, ...paging } = readQuery(QUERIES.overrides, query);
    const { catalog } = this;
    const circuits = name === undefined ? catalog.circuits.values() : [findCircuit(catalog, name)];
    const { total, page } = pageOf(overridesOf([...circuits]), paging, textsOfOverride);
    return { total, overrides: page };
  }

  async history({ query }: Request): Promise<object> {
    const { circuit, fold, rows, locale, timeZone, ...paging } = readQuery(QUERIES.history, query);
    const { history, circuits } = this.catalog;
    if (!rows) {
      const { total, page } = pageOf(await history.read({ circuit }, fold), paging, textsOfEntry);
      return { total, history: page };
    }
    const records = await history.records(circuit);
    const all = rowsOf(records, {
      formatTime: timeFormat(locale, timeZone),
      isPaced: ({ circuit: name, key }) => {
        const named = circuits.get(name);
        const partition = named?.peek(key);
        return !!partition && this.isPaced(named!, takeSnapshot(named!, partition));
      },
    });
    const { total, page } = pageOf(all, paging, (row) => [textOfRow(row())]);
    const others = openElsewhere(records.periods, history.store?.instance);
    return { total, history: page.map((row) => row()), openElsewhere: others };
  }

  private describe(circuit: NamedCircuit, partition = circuit.root): object {
    const snapshot = describe(circuit, partition);
    return Object.assign(snapshot, {
      paced: this.isPaced(circuit, snapshot) || undefined,
      refusedShare: partition === circuit.root ? this.refusedShare(circuit) : undefined,
    });
  }

  /** The key that a search finds, and of several the one in most trouble. */
  private foundKey(circuit: NamedCircuit, search: string): object | undefined {
    const everything = { search, offset: 0, limit: Infinity };
    const { page } = pageOf(circuit.keyPartitions(), everything, ({ key }) => [key]);
    const [found] = page.sort((a, b) => rank(a) - rank(b));
    return found && describe(circuit, found);
  }

  /** The percentage of its latest calls that it refused, if a quota or a bulkhead refuses many. */
  private refusedShare(circuit: NamedCircuit): number | undefined {
    const { refusals } = circuit.tally;
    if (!refusals['rate-limit'] && !refusals.bulkhead) return undefined;
    let [refused, calls] = [0, 0];
    for (const point of this.samples.points(circuit, RECENT_SPAN)) {
      refused += point.refused;
      calls += point.refused + point.successes + point.failures;
    }
    const share = (100 * refused) / calls;
    return share >= REFUSED_SHARE_TO_WATCH ? Math.round(share) : undefined;
  }

  /** A job whose calls wait under a limit is only slowed down, unless others are being refused. */
  private isPaced(circuit: NamedCircuit, { limit, keys, waiting }: CircuitSnapshot): boolean {
    if (!waiting || waiting.reason === 'open' || !(limit ?? keys?.limited)) return false;
    return this.samples.points(circuit, RECENT_SPAN).every(({ refused }) => refused === 0);
  }

  /** The last minutes in few bytes, since a page asks for many at once. */
  private chart(circuit: NamedCircuit): object {
    const points = this.samples.points(circuit, CHART_SPAN);
    const end = points.at(-1)!.at;
    const steps = points.map(({ at, successes, failures, refused }) => [
      (end - at) / STEP_MS,
      successes,
      failures,
      refused,
    ]);
    return { stepMs: STEP_MS, lastAt: iso(end), steps };
  }
}
