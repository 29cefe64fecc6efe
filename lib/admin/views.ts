import type { Catalog } from '../circuits/catalog.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import type { Partition } from '../circuits/partition.js';
import { optionsInEffect, takeSnapshot } from '../circuits/readings.js';
import { defaultInstance } from '../circuits/store.js';
import { MINUTE } from '../events/once-a-minute.js';
import { iso } from '../events/reports.js';
import { describe } from './describe.js';
import { foldOutages, textsOf } from './history-rows.js';
import { overridesOf } from './overrides.js';
import {
  circuitQuery,
  findCircuit,
  historyQuery,
  keysQuery,
  listQuery,
  overridesQuery,
  pageOf,
  type Query,
  readQuery,
  timelineQuery,
} from './requests.js';
import { STEP_MS, type Timeline } from './timeline.js';

const CHART_SPAN = 5 * MINUTE;

/** Open keys come first, then those that are forced closed or limited. */
function rank(partition: Partition): number {
  if (!partition.breaker.closed) return 0;
  return partition.breaker.override || partition.limit() ? 1 : 2;
}

/** What the routes that only read answer. */
export class Views {
  constructor(
    private readonly catalog: Catalog,
    private readonly past: Timeline,
  ) {}

  /** Which process answers. Its counts are its own, and end with it. */
  source(): { instance: string; store?: string; startedAt: string; now: string } {
    const { store } = this.catalog;
    const instance = store?.instance ?? defaultInstance();
    return { instance, store: store?.status, startedAt: iso(this.past.startedAt), now: iso() };
  }

  list(query: Query): object {
    const { charts } = readQuery(listQuery, query);
    const charted = new Set(charts);
    const circuits = [...this.catalog.circuits.values()].map((circuit) =>
      charted.has(circuit.name)
        ? { ...describe(circuit), chart: this.chart(circuit) }
        : describe(circuit),
    );
    return { circuits };
  }

  async show(name: string, query: Query): Promise<object> {
    const { limit } = readQuery(circuitQuery, query);
    const circuit = findCircuit(this.catalog, name);
    const open = circuit.keyPartitions().filter(({ breaker }) => !breaker.closed);
    const openKeys = open.slice(0, limit).map((partition) => takeSnapshot(circuit, partition));
    const openedBy = await this.catalog.store?.openedBy(circuit.view(undefined)!);
    return { circuit: describe(circuit), openKeys, options: optionsInEffect(circuit), openedBy };
  }

  timeline(name: string, query: Query): object {
    const { minutes } = readQuery(timelineQuery, query);
    const points = this.past.points(findCircuit(this.catalog, name), minutes * MINUTE);
    return { stepMs: STEP_MS, points: points.map((point) => ({ ...point, at: iso(point.at) })) };
  }

  keys(name: string, query: Query): object {
    const circuit = findCircuit(this.catalog, name);
    const sorted = circuit.keyPartitions().sort((a, b) => rank(a) - rank(b));
    const { total, page } = pageOf(sorted, readQuery(keysQuery, query), ({ key }) => [key]);
    return { total, keys: page.map((partition) => describe(circuit, partition)) };
  }

  overrides(query: Query): object {
    const { circuit: name, ...paging } = readQuery(overridesQuery, query);
    const { catalog } = this;
    const circuits = name === undefined ? catalog.circuits.values() : [findCircuit(catalog, name)];
    const { total, page } = pageOf(overridesOf([...circuits]), paging, (one) => [
      one.circuit,
      one.key,
      one.reason,
      one.actor,
    ]);
    return { total, overrides: page };
  }

  async history(query: Query): Promise<object> {
    const { circuit, fold, ...paging } = readQuery(historyQuery, query);
    const entries = await this.catalog.history.read({ circuit });
    const { total, page } = pageOf(fold ? foldOutages(entries) : entries, paging, textsOf);
    return { total, history: page };
  }

  /** The last minutes in few bytes, since a page asks for many at once. */
  private chart(circuit: NamedCircuit): object {
    const points = this.past.points(circuit, CHART_SPAN);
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
