import type { HistoryEntry } from '../events/events.js';
import { MAX_HISTORY } from '../events/history.js';
import type { Connection } from './connection.js';
import type { RequestLoop } from './request-loop.js';
import { historyItemSchema, idOf, type Reader } from './format.js';

/** The id shows an item that was sent twice, and the stamp sorts one that came late. */
interface Item {
  readonly id: string;
  readonly stamp: number;
  readonly entry: HistoryEntry;
}

/** Gives the entries of one outage one id. An outage is a run of openings, then one of closings. */
function withOutages(newestFirst: readonly Item[]): HistoryEntry[] {
  const outages = new Map<string, { readonly id: string; ended: boolean }>();
  const marked = newestFirst.toReversed().map(({ id, entry }) => {
    if (entry.type !== 'opened' && entry.type !== 'closed') return entry;
    const address = idOf({ name: entry.circuit, key: entry.key });
    let outage = outages.get(address);
    if (!outage || (outage.ended && entry.type === 'opened')) outage = { id, ended: false };
    outage.ended = entry.type === 'closed';
    outages.set(address, outage);
    return { ...entry, outage: outage.id };
  });
  return marked.reverse();
}

/** The fleet's history, in a capped stream. Entries wait here while Redis is away. */
export class SharedHistory {
  /** With the local time of each. */
  private readonly unsent = new Map<Omit<Item, 'stamp'>, number>();
  private count = 0;

  constructor(
    private readonly connection: Connection,
    private readonly requests: RequestLoop,
    private readonly reader: Reader,
    private readonly instance: string,
  ) {}

  append(entry: HistoryEntry): void {
    const id = `${this.requests.session}:${++this.count}`;
    const item = { id, entry: { ...entry, instance: this.instance } };
    if (this.unsent.size >= MAX_HISTORY) this.unsent.delete(this.unsent.keys().next().value!);
    this.unsent.set(item, performance.now());
    void this.send(item);
  }

  restate(): void {
    for (const item of this.unsent.keys()) void this.send(item);
  }

  async read(): Promise<HistoryEntry[] | undefined> {
    if (!this.requests.joined) return undefined;
    const waiting = [...this.unsent.keys()].reverse().map((item) => this.stamped(item));
    const texts = await this.connection.readHistory().catch(() => undefined);
    if (!texts) return undefined;
    const stored = texts.flatMap((text) => this.reader.read(historyItemSchema, text) ?? []);
    const items = new Map([...waiting, ...stored].map((item) => [item.id, item]));
    const newestFirst = [...items.values()].sort((a, b) => b.stamp - a.stamp);
    return withOutages(newestFirst as Item[]);
  }

  private stamped(item: Omit<Item, 'stamp'>): Item {
    return { ...item, stamp: this.requests.clock.fromLocal(this.unsent.get(item)!) };
  }

  private async send(item: Omit<Item, 'stamp'>): Promise<void> {
    const text = JSON.stringify(this.stamped(item));
    const result = await this.requests.send({ op: 'record', text, limit: MAX_HISTORY });
    if (result !== undefined) this.unsent.delete(item);
  }
}
