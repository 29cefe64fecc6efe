import * as v from 'valibot';
import { fields, whole } from '../options/values.js';
import type { EventBus } from './event-bus.js';
import type { HistoryEntry, HistoryQuery } from './events.js';
import { entriesOf } from './incidents/entries.js';
import { type Incident, incidentsOf, withTrueStart } from './incidents/incidents.js';
import type { FindCircuit } from './incidents/live-circuit.js';
import {
  type Address,
  type HistoryRecords,
  MAX_ACTIONS,
  MAX_PERIODS,
  type Opening,
  type Period,
  type StampedEntry,
} from './incidents/period.js';
import { LISTED_PER_MINUTE, Recorder } from './incidents/recorder.js';
import { PerMinute } from './per-minute.js';

export const MAX_HISTORY = 1000;

/** The least gap between two records' times: a microsecond, which survives a shift to a store's clock. */
const TICK = 0.001;

export const historySchema = fields({
  circuit: v.optional(v.string('a text')),
  limit: v.optional(whole(1, MAX_HISTORY)),
});

/** Where the history goes besides memory. */
export interface HistoryStore {
  append(item: StampedEntry): void;
  /** A period has begun, changed or ended. */
  changed(period: Period): void;
  /** The whole fleet's records, or nothing while the store cannot answer. */
  read(): Promise<HistoryRecords | undefined>;
}

/** Incidents and actions. They are always kept in memory too, for when a store is unavailable. */
export class History {
  private readonly recorder: Recorder;
  /** Both as JSON, which takes less memory than objects. */
  private readonly ended: string[] = [];
  private readonly actions: string[] = [];
  private readonly keyDecisions = new PerMinute();
  private count = 0;
  private lastStamp = -Infinity;

  constructor(
    bus: EventBus,
    private readonly store: () => HistoryStore | undefined,
    find: FindCircuit,
  ) {
    // Before the recorder listens, so that an action comes before the period that it begins.
    bus.on('action', (event) => event.instance === undefined && this.record(event));
    this.recorder = new Recorder(bus, {
      find,
      now: () => this.stamp(),
      isShared: () => store() !== undefined,
      changed: (period) => this.changed(period),
    });
  }

  /** This instance's periods that have not ended. */
  get ongoing(): ReadonlySet<Period> {
    return this.recorder.ongoing;
  }

  /** Takes an action, or a decision of the fleet. */
  record(entry: HistoryEntry): void {
    const ofKey = entry.type !== 'action' && entry.key !== undefined;
    if (ofKey && this.keyDecisions.count(entry.circuit) > LISTED_PER_MINUTE) return;
    const item = { id: String(++this.count), stamp: this.stamp(), entry: structuredClone(entry) };
    // A decision needs no place in memory, where this instance's own period tells of the outage.
    if (entry.type === 'action') keep(this.actions, item, MAX_ACTIONS);
    this.store()?.append(item);
  }

  /** Newest first. With `fold`, an outage keeps only its first opening and its last closing. */
  async read({ circuit, limit }: HistoryQuery, fold = false): Promise<HistoryEntry[]> {
    const { incidents, entries } = await this.incidents(circuit);
    return structuredClone(capped(entriesOf(incidents, entries, fold)).slice(0, limit));
  }

  /** The incidents of one circuit or of all, oldest first, and the entries beside them. */
  async incidents(circuit?: string): Promise<{ incidents: Incident[]; entries: StampedEntry[] }> {
    this.review();
    const { periods, entries } = (await this.store()?.read()) ?? {
      periods: [...this.ended.map((text) => JSON.parse(text) as Period), ...this.ongoing],
      entries: this.actions.map((text) => JSON.parse(text) as StampedEntry),
    };
    const wanted = (one: Address): boolean => circuit === undefined || one.circuit === circuit;
    return {
      incidents: incidentsOf(
        periods.filter(wanted).map((period) => withTrueStart(period, entries)),
      ),
      entries: entries.filter(({ entry }) => wanted(entry)),
    };
  }

  /** Catches up with what time alone brings about, such as a fault's expiry. */
  review(): void {
    this.recorder.review();
  }

  limitOf(address: Address): Opening | undefined {
    return this.recorder.limitOf(address);
  }

  evicted(address: Address): void {
    this.recorder.evicted(address);
  }

  /** Ends this instance's part in every incident. */
  close(): void {
    this.recorder.close();
  }

  private changed(period: Period): void {
    if (period.end !== undefined) keep(this.ended, period, MAX_PERIODS);
    this.store()?.changed(period);
  }

  private stamp(): number {
    return (this.lastStamp = Math.max(performance.now(), this.lastStamp + TICK));
  }
}

function keep(texts: string[], record: object, most: number): void {
  // A copy, since `stringify` returns a chain of pieces that takes far more room.
  if (texts.push(Buffer.from(JSON.stringify(record)).toString()) > most) texts.shift();
}

/** Automatic entries make room first, down to half of the list, and then the oldest actions do. */
function capped(newestFirst: readonly HistoryEntry[]): HistoryEntry[] {
  const actions = newestFirst.filter(({ type }) => type === 'action');
  const others = newestFirst.filter(({ type }) => type !== 'action');
  const keptOthers = others.slice(0, Math.max(MAX_HISTORY / 2, MAX_HISTORY - actions.length));
  const kept = new Set([...keptOthers, ...actions.slice(0, MAX_HISTORY - keptOthers.length)]);
  return newestFirst.filter((entry) => kept.has(entry));
}
