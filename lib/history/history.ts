import { entriesOf } from './entries.js';
import type { HistoryEntry, HistoryQuery } from '../types/events.js';
import type { Action, Address, HistoryRecords, Period, StampedEntry } from './period.js';
import { present } from '../events/reports.js';

const MAX_PERIODS = 500;
export const MAX_HISTORY = 1000;

/** The least gap between two records' times: a microsecond, which survives a shift to a store's clock. */
const TICK = 0.001;

/** Where the history goes besides memory. */
export interface HistoryStore {
  readonly instance: string;
  readonly session: string;
  append(item: StampedEntry): unknown;
  /** A period has begun, changed or ended. */
  changed(period: Period): void;
  /** The whole fleet's records, or nothing while the store cannot answer. */
  read(): Promise<HistoryRecords | undefined>;
}

/** Periods and actions. They are always kept in memory too, for when a store is unavailable. */
export class History {
  readonly ongoing = new Set<Period>();
  readonly ended: Period[] = [];
  readonly actions: StampedEntry[] = [];
  store?: HistoryStore;
  /** Hears of each period that is listed, as it begins, changes and ends. */
  onPeriod?: (period: Period) => void;
  private count = 0;
  private lastStamp = -Infinity;

  /** `review` records what time alone has changed, with no event. */
  constructor(readonly review: () => void) {}

  /** Strictly increasing, so that what happens in one instant keeps its order. */
  stamp(): number {
    return (this.lastStamp = Math.max(performance.now(), this.lastStamp + TICK));
  }

  newPeriod(facts: Omit<Period, 'id' | 'start' | 'counts'>): Period {
    const instance = this.store?.instance;
    return { id: this.newId(), instance, start: this.stamp(), counts: {}, ...facts };
  }

  changed(period: Period): void {
    this.ongoing.delete(period);
    if (period.end === undefined) this.ongoing.add(period);
    else keep(this.ended, period, MAX_PERIODS);
    this.store?.changed(period);
    this.onPeriod?.(period);
  }

  /** Another instance stores its own action, but memory needs it too, as it may end one of ours. */
  acted(action: Action): void {
    const item = this.stamped(action);
    keep(this.actions, item, MAX_HISTORY);
    if (action.instance === undefined) this.store?.append(item);
  }

  stamped(entry: HistoryEntry): StampedEntry {
    const named = present({ ...entry, instance: entry.instance ?? this.store?.instance });
    return { id: this.newId(), stamp: this.stamp(), entry: structuredClone(named) };
  }

  /** Newest first. With `fold`, an outage keeps only its first opening and its last closing. */
  async read({ circuit, limit }: HistoryQuery, fold = false): Promise<HistoryEntry[]> {
    return structuredClone(capped(entriesOf(await this.records(circuit), fold)).slice(0, limit));
  }

  /** Of one circuit, or of all. */
  async records(circuit?: string): Promise<HistoryRecords> {
    this.review();
    const { periods = [...this.ended, ...this.ongoing], entries = this.actions } =
      (await this.store?.read()) ?? {};
    const wanted = (one: Address): boolean => circuit === undefined || one.circuit === circuit;
    return {
      periods: periods.filter(wanted),
      entries: entries.filter(({ entry }) => wanted(entry)),
    };
  }

  private newId(): string {
    return `${this.store?.session ?? ''}:${++this.count}`;
  }
}

function keep<T>(records: T[], record: T, most: number): void {
  if (records.push(record) > most) records.shift();
}

/** Automatic entries make room first, down to half of the list, and then the oldest actions do. */
function capped(newestFirst: readonly HistoryEntry[]): HistoryEntry[] {
  const actions = newestFirst.filter(({ type }) => type === 'action');
  const others = newestFirst.filter(({ type }) => type !== 'action');
  const keptOthers = others.slice(0, Math.max(MAX_HISTORY / 2, MAX_HISTORY - actions.length));
  const kept = new Set([...keptOthers, ...actions.slice(0, MAX_HISTORY - keptOthers.length)]);
  return newestFirst.filter((entry) => kept.has(entry));
}
