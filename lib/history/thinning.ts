// Decides which of a circuit's periods are listed, in the history and the log alike. Two kinds are only
// counted, in a summary: a flood of keys, and brief changes that come too often.
import type { History } from './history.js';
import { MINUTE, PerMinute } from '../events/per-minute.js';
import { type Counts, type Opening, opensByOrder, type Period, unrecovered } from './period.js';

/** With more, one dependency's outage would push all else out of the history. */
export const LISTED_PER_MINUTE = 20;

/** A shorter opening, or a shorter limit, is part of an adaptive circuit's everyday work. */
export const BRIEF_MS = { opened: 1000, limited: 10_000 };

export const KEYS_NAMED = 10;

/** A circuit's keys share one. */
const topicOf = ({ type, key }: Opening): string => (key === undefined ? type : `${type} keys`);

const takesMore = ({ countedAt }: Period): boolean => performance.now() < countedAt! + MINUTE;

export class Thinning {
  /** Those that go on. */
  readonly summaries = new Set<Period>();
  /** By topic, the brief periods that were left out since the last that was listed. */
  private readonly unlisted = new Map<string, number>();
  private readonly begun = new PerMinute();

  constructor(private readonly history: History) {}

  /** Takes a period as it begins. Returns a function to call whenever it changes, and as it ends. */
  add(period: Period, adaptive: boolean): () => void {
    const { key, opening } = period;
    if (!opening || opensByOrder(period.cause)) return this.list(period);
    if (key !== undefined && this.begun.count('keys') > LISTED_PER_MINUTE) {
      return this.countInFlood(period, opening);
    }
    // In a fleet, even one brief change a minute from each instance would fill the history.
    const allowedIfAdaptive = this.history.store ? 0 : 1;
    const allowed = adaptive ? allowedIfAdaptive : LISTED_PER_MINUTE;
    const hasRoom = this.begun.count(topicOf(opening)) <= allowed;
    return hasRoom ? this.list(period) : this.listIfItLasts(period, opening);
  }

  /** A summary ends once a minute has passed with nothing to count, and all its keys have recovered. */
  endSummaries(atShutdown = false): void {
    for (const summary of this.summaries) {
      if (!atShutdown && (takesMore(summary) || unrecovered([summary]) > 0)) continue;
      this.summaries.delete(summary);
      this.history.changed(Object.assign(summary, { end: this.history.stamp() }));
    }
  }

  private list(period: Period): () => void {
    const { opening } = period;
    if (opening && this.unlisted.has(topicOf(opening))) {
      opening.unlisted = this.unlisted.get(topicOf(opening));
      this.unlisted.delete(topicOf(opening));
    }
    this.history.changed(period);
    return () => this.history.changed(period);
  }

  /** Until then, only this instance shows it. */
  private listIfItLasts(period: Period, opening: Opening): () => void {
    let isListed = false;
    const timer = setTimeout(() => {
      isListed = true;
      this.list(period);
    }, BRIEF_MS[opening.type]).unref();
    this.history.ongoing.add(period);
    return () => {
      const { start, end, endedBy, counts } = period;
      if (isListed) return this.history.changed(period);
      if (end === undefined) return;
      clearTimeout(timer);
      // One that was cut short may have been the start of real trouble.
      if (endedBy || Math.round(end - start) >= BRIEF_MS[opening.type]) return this.list(period);
      this.history.ongoing.delete(period);
      this.unlisted.set(topicOf(opening), (this.unlisted.get(topicOf(opening)) ?? 0) + 1);
      this.count(this.summarize('brief', opening), 'refused', counts.refused ?? 0);
    };
  }

  private countInFlood(period: Period, opening: Opening): () => void {
    const flood = this.summarize('flood', opening);
    return () => {
      if (period.end === undefined || period.endedBy === 'shutdown') return;
      this.count(flood, period.kind === 'open' ? 'closed' : 'unlimited');
    };
  }

  private summarize(kind: 'flood' | 'brief', { type, circuit, key }: Opening): Period {
    const known = [...this.summaries].find((other) => other.kind === kind && takesMore(other));
    const summary = known ?? this.history.newPeriod({ circuit, kind, keys: [] });
    if (key !== undefined) summary.keys = [...new Set(summary.keys).add(key)].slice(0, KEYS_NAMED);
    this.summaries.add(summary);
    this.count(summary, type);
    return summary;
  }

  private count(summary: Period, what: keyof Counts, by = 1): void {
    summary.counts[what] = (summary.counts[what] ?? 0) + by;
    summary.countedAt = this.history.stamp();
    this.history.changed(summary);
  }
}
