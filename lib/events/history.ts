import * as v from 'valibot';
import { fields, whole } from '../options/values.js';
import { Digest, type Digested } from './digest.js';
import type { EventBus } from './event-bus.js';
import type { HistoryEntry, HistoryQuery } from './events.js';
import { MINUTE } from './once-a-minute.js';

export const MAX_HISTORY = 1000;

/** How many of the keys that open in one minute are named. */
const KEYS_NAMED = 10;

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

type Change = Extract<HistoryEntry, { type: 'opened' | 'closed' }>;

export type KeyCount = Extract<HistoryEntry, { type: 'keys' }>;

/** A minute of one circuit's keyed changes: the first of each type is listed, the rest counted. */
interface Fold {
  readonly until: number;
  /** Set once there is a count to write down. */
  timer?: NodeJS.Timeout;
  readonly listed: Set<string>;
  readonly rest: KeyCount;
}

/** What comes from the fleet is recorded once, by the instance that caused it. */
function isNews(event: Digested): boolean {
  if (event.type !== 'opened' && event.type !== 'closed') return true;
  const reopening = event.type === 'opened' && event.from !== 'closed';
  const coveredByAction = event.trigger === 'manual' && event.key !== undefined;
  return event.trigger !== 'fleet' && !reopening && !coveredByAction;
}

const isWorthListing = ({ rest }: Fold): boolean => rest.opened + rest.closed > 0;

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
  /** Hears of each count of keys when its minute is over. */
  onKeyCount?: (count: KeyCount) => void;
  private readonly entries: HistoryEntry[] = [];
  private readonly folds = new Map<string, Fold>();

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
    if (!keyed || !this.fold(entry)) this.append(structuredClone(entry));
  }

  async read({ circuit, limit }: HistoryQuery): Promise<HistoryEntry[]> {
    const kept = (await this.store()?.history()) ?? this.entries.toReversed();
    const counting = [...this.folds.values()].filter(isWorthListing).map((fold) => fold.rest);
    const chosen = [...counting, ...kept].filter(
      (entry) => circuit === undefined || entry.circuit === circuit,
    );
    return structuredClone(inOrder(chosen).slice(0, limit ?? MAX_HISTORY));
  }

  /** Writes down what is still being counted. */
  flush(): void {
    for (const fold of this.folds.values()) this.end(fold);
  }

  private end(fold: Fold): void {
    clearTimeout(fold.timer);
    this.folds.delete(fold.rest.circuit);
    if (!isWorthListing(fold)) return;
    this.append(fold.rest);
    this.bus.safely('Reporting keys', () => this.onKeyCount?.(fold.rest));
  }

  /** Returns whether the change was counted, and so needs no entry. */
  private fold({ circuit, key, type, at }: Change): boolean {
    const now = performance.now();
    const last = this.folds.get(circuit);
    if (last && now >= last.until) this.end(last);
    const fold: Fold = this.folds.get(circuit) ?? {
      until: now + MINUTE,
      listed: new Set<string>(),
      rest: { type: 'keys', circuit, at, opened: 0, closed: 0 },
    };
    this.folds.set(circuit, fold);
    if (!fold.listed.has(type)) {
      fold.listed.add(type);
      return false;
    }
    fold.timer ??= setTimeout(() => this.end(fold), fold.until - now).unref();
    fold.rest[type]++;
    fold.rest.at = at;
    if (type === 'opened' && fold.rest.opened < KEYS_NAMED) {
      fold.rest.keys = [...new Set(fold.rest.keys).add(key!)];
    }
    return true;
  }

  private append(entry: HistoryEntry): void {
    if (this.entries.push(entry) > MAX_HISTORY) this.entries.shift();
    this.store()?.append(entry);
  }
}
