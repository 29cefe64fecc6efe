import * as v from 'valibot';
import { fields, whole } from '../options/values.js';
import { Digest, type Digested } from './digest.js';
import type { EventBus } from './event-bus.js';
import type { HistoryEntry, HistoryQuery } from './events.js';
import { KeyCounts } from './key-counts.js';

export const MAX_HISTORY = 1000;

export const historySchema = fields({
  circuit: v.optional(v.string('a text')),
  limit: v.optional(whole(1, MAX_HISTORY)),
});

/** Where the entries go besides memory. */
export interface HistoryStore {
  append(entry: HistoryEntry): void;
  /** Newest first, or nothing while the store cannot answer. */
  history(): Promise<HistoryEntry[] | undefined>;
}

/** What comes from the fleet is recorded once, by the instance that caused it. */
function isNews(event: Digested): boolean {
  if (event.type !== 'opened' && event.type !== 'closed') return true;
  const reopening = event.type === 'opened' && event.from !== 'closed';
  const coveredByAction = event.trigger === 'manual' && event.key !== undefined;
  return event.trigger !== 'fleet' && !reopening && !coveredByAction;
}

/** A count of keys is written when its minute is over, and belongs where its last change was. */
function inOrder(newestFirst: readonly HistoryEntry[]): HistoryEntry[] {
  const entries: HistoryEntry[] = newestFirst.filter(({ type }) => type !== 'keys');
  for (const count of newestFirst.filter(({ type }) => type === 'keys')) {
    const place = entries.findIndex(({ at }) => at <= count.at);
    entries.splice(place < 0 ? entries.length : place, 0, count);
  }
  return entries;
}

/** The operations record. Memory always holds it, so that it can answer while a store is away. */
export class History {
  /** Hears of each entry that this instance writes. */
  onEntry?: (entry: HistoryEntry) => void;
  private readonly entries: HistoryEntry[] = [];
  private readonly keys = new KeyCounts((count) => this.append(count));

  constructor(
    private readonly bus: EventBus,
    private readonly store: () => HistoryStore | undefined,
    isAdaptive: (circuit: string) => boolean,
  ) {
    const tell = (event: Digested): unknown => isNews(event) && this.record(event);
    new Digest({ isAdaptive, isEager: () => !store(), tell }, bus).listen();
    bus.on('action', (event) => event.instance === undefined && this.record(event));
  }

  record(entry: HistoryEntry): void {
    const keyed = entry.key !== undefined && (entry.type === 'opened' || entry.type === 'closed');
    if (!keyed || !this.keys.count(entry)) this.append(structuredClone(entry));
  }

  async read({ circuit, limit }: HistoryQuery): Promise<HistoryEntry[]> {
    const kept = (await this.store()?.history()) ?? this.entries.toReversed();
    const chosen = [...this.keys.underWay, ...kept].filter(
      (entry) => circuit === undefined || entry.circuit === circuit,
    );
    return structuredClone(inOrder(chosen).slice(0, limit ?? MAX_HISTORY));
  }

  /** Writes down what is still being counted. */
  flush(): void {
    this.keys.endAll();
  }

  private append(entry: HistoryEntry): void {
    if (this.entries.push(entry) > MAX_HISTORY) this.entries.shift();
    this.store()?.append(entry);
    this.bus.safely('Logging an entry', () => this.onEntry?.(entry));
  }
}
