import { MINUTE } from '../once-a-minute.js';
import { type Address, type Closing, type Opening, type Period, periodKey } from './period.js';

const KEYS_NAMED = 10;

type SummaryKind = 'flood' | 'brief';

/** How a summary's own period is begun, changed and ended. */
export interface SummaryHost {
  now(): number;
  begin(circuit: string, kind: SummaryKind): Period;
  update(summary: Period): void;
  end(summary: Period, at: number): void;
}

/**
 * Counts the periods that are too many to list. A summary takes in more of them until a minute
 * passes with none, and lasts until the last of its keys has recovered.
 */
export class Summaries {
  /** By kind and circuit, with the time of the last period that it took in. */
  private readonly latest = new Map<string, { readonly summary: Period; at: number }>();
  /** The keys of a flood that are still open or limited. */
  private readonly members = new Map<string, Period>();
  /** With how many members each has, and whether it has changed since the last review. */
  private readonly ongoing = new Map<Period, { members: number; changed: boolean }>();

  constructor(private readonly host: SummaryHost) {}

  has(address: Address, kind: 'open' | 'limit'): boolean {
    return this.members.has(periodKey(address, kind));
  }

  addKey(opening: Opening, kind: 'open' | 'limit'): void {
    const summary = this.add('flood', opening);
    this.members.set(periodKey(opening, kind), summary);
    this.ongoing.get(summary)!.members++;
  }

  /** Does nothing for a key that is in no flood. */
  removeKey(address: Address, kind: 'open' | 'limit'): void {
    const summary = this.members.get(periodKey(address, kind));
    if (!summary) return;
    this.members.delete(periodKey(address, kind));
    this.ongoing.get(summary)!.members--;
    this.count(summary, kind === 'open' ? 'closed' : 'unlimited');
  }

  addBrief(opening: Opening, refused = 0): void {
    this.count(this.add('brief', opening), 'refused', refused);
  }

  /** Ends those that are over, and reports those that have changed. */
  review(): void {
    const now = performance.now();
    for (const [topic, { at }] of this.latest) if (now >= at + MINUTE) this.latest.delete(topic);
    for (const [summary, state] of this.ongoing) {
      const takesMore = this.latest.get(summary.kind + summary.circuit)?.summary === summary;
      if (state.members === 0 && !takesMore) this.end(summary);
      else if (state.changed) this.host.update(summary);
      state.changed = false;
    }
  }

  /** For a shutdown: no more will come. */
  close(): void {
    this.latest.clear();
    this.review();
  }

  private end(summary: Period): void {
    this.ongoing.delete(summary);
    this.host.end(summary, summary.countedAt!);
  }

  private add(kind: SummaryKind, { circuit, key, type }: Opening): Period {
    const now = performance.now();
    const latest = this.latest.get(kind + circuit);
    const summary = latest && now < latest.at + MINUTE ? latest.summary : this.begin(circuit, kind);
    this.latest.set(kind + circuit, { summary, at: now });
    const keys = (summary.keys ??= []);
    if (key !== undefined && keys.length < KEYS_NAMED && !keys.includes(key)) keys.push(key);
    this.count(summary, type);
    return summary;
  }

  private begin(circuit: string, kind: SummaryKind): Period {
    this.review();
    const summary = this.host.begin(circuit, kind);
    this.ongoing.set(summary, { members: 0, changed: true });
    return summary;
  }

  private count(summary: Period, what: (Opening | Closing)['type'] | 'refused', by = 1): void {
    summary.counts[what] = (summary.counts[what] ?? 0) + by;
    summary.countedAt = this.host.now();
    this.ongoing.get(summary)!.changed = true;
  }
}
