import * as v from 'valibot';
import { fields, whole } from '../options/values.js';
import type { EventBus } from './event-bus.js';
import type { HistoryEntry, HistoryQuery } from './events.js';
import { entriesOf } from './incidents/entries.js';
import type { Address, HistoryRecords, Period, StampedEntry } from './incidents/period.js';
import { type LiveCircuit, Recorder } from './incidents/recorder.js';
import { present } from './reports.js';

const MAX_PERIODS = 500;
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

/** Periods and actions. They are always kept in memory too, for when a store is unavailable. */
export class History {
  readonly recorder: Recorder;
  /** Hears of each period that is listed, as it begins, changes and ends. */
  onPeriod?: (period: Period) => void;
  private readonly ended: Period[] = [];
  private readonly actions: StampedEntry[] = [];
  private count = 0;
  private lastStamp = -Infinity;

  constructor(
    bus: EventBus,
    private readonly store: () => HistoryStore | undefined,
    find: (address: Address) => LiveCircuit,
  ) {
    // Before the recorder listens, so that an action comes before the period that it begins.
    bus.on('action', (event) => this.acted(event));
    this.recorder = new Recorder(bus, {
      find,
      now: () => this.stamp(),
      blank: () => ({ id: `p${++this.count}`, start: this.stamp(), counts: {} }),
      isShared: () => store() !== undefined,
      changed: (period) => {
        if (period.end !== undefined) keep(this.ended, period, MAX_PERIODS);
        store()?.changed(period);
        bus.safely("The app's logger", () => this.onPeriod?.(period));
      },
    });
  }

  /** Takes a decision of the fleet, which this instance's vote has brought about. */
  record(decision: HistoryEntry): void {
    const own = this.recorder.current(decision, 'open');
    if (own && this.recorder.isInFlood(own)) return;
    // The instance's last failure may be an old one, with no part in its vote.
    const lastFailure = own?.opening?.type === 'opened' ? own.opening.lastFailure : undefined;
    this.store()?.append(this.stamped(present({ ...decision, lastFailure })));
  }

  /** Newest first. With `fold`, an outage keeps only its first opening and its last closing. */
  async read({ circuit, limit }: HistoryQuery, fold = false): Promise<HistoryEntry[]> {
    return structuredClone(capped(entriesOf(await this.records(circuit), fold)).slice(0, limit));
  }

  /** Of one circuit, or of all. */
  async records(circuit?: string): Promise<HistoryRecords> {
    this.recorder.review();
    const { periods, entries } = (await this.store()?.read()) ?? {
      periods: [...this.ended, ...this.recorder.ongoing],
      entries: this.actions,
    };
    const wanted = (one: Address): boolean => circuit === undefined || one.circuit === circuit;
    return {
      periods: periods.filter(wanted),
      entries: entries.filter(({ entry }) => wanted(entry)),
    };
  }

  /** Another instance stores its own action, but memory needs it too, as it may end one of ours. */
  private acted(action: HistoryEntry): void {
    const item = this.stamped(action);
    keep(this.actions, item, MAX_HISTORY);
    if (action.instance === undefined) this.store()?.append(item);
  }

  private stamped(entry: HistoryEntry): StampedEntry {
    return { id: String(++this.count), stamp: this.stamp(), entry: structuredClone(entry) };
  }

  private stamp(): number {
    return (this.lastStamp = Math.max(performance.now(), this.lastStamp + TICK));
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
