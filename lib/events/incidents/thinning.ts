// Decides which periods are listed, in the history and the log alike. Two kinds are only counted, in
// a summary: a flood of keys, and brief changes that come too often. An action's are always listed.
import { MINUTE } from '../once-a-minute.js';
import { PerMinute } from '../per-minute.js';
import { totalOf } from './incidents.js';
import { type Counts, isOrdered, type Opening, type Period } from './period.js';

/** For each circuit. With more, one dependency's outage would push all else out of the history. */
export const LISTED_PER_MINUTE = 20;

/** A shorter opening, or a shorter limit, is part of an adaptive circuit's everyday work. */
export const BRIEF_MS = { opened: 1000, limited: 10_000 };

export const KEYS_NAMED = 10;

export interface ThinningHost {
  /** Strictly increasing, so that what happens in one instant keeps its order. */
  now(): number;
  /** What any period that begins now starts with. */
  blank(): Pick<Period, 'id' | 'start' | 'counts'>;
  /** Whether the history is shared with other instances. */
  isShared(): boolean;
  /** A period that is listed has begun, changed or ended. */
  changed(period: Period): void;
}

/** How many of a flood's openings and limits have not ended. */
export function unrecovered(floods: readonly Period[]): number {
  const total = (what: keyof Counts): number => totalOf(floods, what);
  return total('opened') + total('limited') - total('closed') - total('unlimited');
}

/** A circuit's keys share one. */
const topicOf = ({ type, circuit, key }: Opening): string =>
  JSON.stringify([type, circuit, key !== undefined]);

export class Thinning {
  /** Those that are listed only if they outlast `BRIEF_MS`. */
  private readonly onTrial = new Map<Period, NodeJS.Timeout>();
  /** Each key of a flood, with its summary. */
  readonly flooded = new Map<Period, Period>();
  /** Those that go on, and whether each has counted more since the last review. */
  readonly summaries = new Map<Period, boolean>();
  /** By topic, the brief periods that were left out since the last that was listed. */
  private readonly unlisted = new Map<string, number>();
  private readonly keysBegun = new PerMinute();
  private readonly begun = new PerMinute();

  constructor(private readonly host: ThinningHost) {}

  began(period: Period, adaptive: boolean): void {
    const { circuit, key, opening } = period;
    if (!opening || isOrdered(period)) return this.host.changed(period);
    if (key !== undefined && this.keysBegun.count(circuit) > LISTED_PER_MINUTE) {
      return void this.flooded.set(period, this.summarize('flood', opening));
    }
    // In a fleet, even one brief change a minute from each instance would fill the history.
    const allowedIfAdaptive = this.host.isShared() ? 0 : 1;
    const allowed = adaptive ? allowedIfAdaptive : LISTED_PER_MINUTE;
    if (this.begun.count(topicOf(opening)) <= allowed) return this.list(period);
    this.onTrial.set(period, setTimeout(() => this.list(period), BRIEF_MS[opening.type]).unref());
  }

  changed(period: Period): void {
    if (!this.onTrial.has(period) && !this.flooded.has(period)) this.host.changed(period);
  }

  ended(period: Period): void {
    const { kind, start, end, opening, endedBy, counts } = period;
    const flood = this.flooded.get(period);
    this.flooded.delete(period);
    if (flood && endedBy === 'shutdown') return;
    if (flood) return this.count(flood, kind === 'open' ? 'closed' : 'unlimited');
    if (!this.onTrial.has(period)) return this.host.changed(period);
    // One that was cut short may have been the start of real trouble.
    if (endedBy || Math.round(end! - start) >= BRIEF_MS[opening!.type]) return this.list(period);
    this.endTrial(period);
    const topic = topicOf(opening!);
    this.unlisted.set(topic, (this.unlisted.get(topic) ?? 0) + 1);
    this.count(this.summarize('brief', opening!), 'refused', counts.refused ?? 0);
  }

  /** A summary ends once a minute has passed with nothing to count, and all its keys have recovered. */
  endQuietSummaries(): void {
    for (const summary of this.summaries.keys()) {
      const awaitsKeys = summary.kind === 'flood' && unrecovered([summary]) > 0;
      if (!awaitsKeys && !takesMore(summary)) this.endSummary(summary);
    }
  }

  /** Passes on what the summaries have counted since the last time. */
  review(): void {
    for (const [summary, hasNews] of this.summaries) {
      this.summaries.set(summary, false);
      if (hasNews) this.host.changed(summary);
    }
  }

  close(): void {
    for (const summary of this.summaries.keys()) this.endSummary(summary);
  }

  private list(period: Period): void {
    this.endTrial(period);
    const topic = topicOf(period.opening!);
    if (this.unlisted.has(topic)) period.opening!.unlisted = this.unlisted.get(topic);
    this.unlisted.delete(topic);
    this.host.changed(period);
  }

  private endTrial(period: Period): void {
    clearTimeout(this.onTrial.get(period));
    this.onTrial.delete(period);
  }

  private summarize(kind: 'flood' | 'brief', { type, circuit, key }: Opening): Period {
    const known = [...this.summaries.keys()].find(
      (other) => other.kind === kind && other.circuit === circuit && takesMore(other),
    );
    const summary: Period = known ?? { ...this.host.blank(), circuit, kind };
    const keys = (summary.keys ??= []);
    if (key !== undefined && keys.length < KEYS_NAMED && !keys.includes(key)) keys.push(key);
    this.count(summary, type);
    // Brief changes wait for the next review, so that a hiccup costs a store nothing at the time.
    if (!known && kind === 'flood') this.host.changed(summary);
    return summary;
  }

  private count(summary: Period, what: keyof Counts, by = 1): void {
    summary.counts[what] = (summary.counts[what] ?? 0) + by;
    summary.countedAt = this.host.now();
    this.summaries.set(summary, true);
  }

  private endSummary(summary: Period): void {
    this.summaries.delete(summary);
    this.host.changed(Object.assign(summary, { end: this.host.now() }));
  }
}

const takesMore = ({ countedAt }: Period): boolean => performance.now() < countedAt! + MINUTE;
