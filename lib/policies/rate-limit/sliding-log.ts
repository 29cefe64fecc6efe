/**
 * Network delay can bunch requests together, so calls that can wait keep a margin of up to this
 * share of the window. More would waste quota, and less would meet 429s.
 */
export const MAX_MARGIN = 0.1;

/**
 * A log with this many entries merges the attempts of each thousandth of its window. So it never
 * has more than about 2,100, and room comes at most that thousandth late.
 */
const EXACT_ENTRIES = 1000;

/** Sums of fractional costs are off by rounding errors, which must not refuse a call that fits. */
const TOLERANCE = 1e-12;

/** One attempt, or several that were merged, which then count as sent with the last of them. */
export interface Entry {
  at: number;
  amount: number;
  /** The part of `amount` that was taken by calls that can wait. */
  byWaiters: number;
  unanswered: number;
  /** The dependency has counted an attempt by the time that it answers. */
  answeredAt: number;
  expired: boolean;
}

type Measure = 'amount' | 'byWaiters';

/** A sliding-window log. A token bucket would allow twice the limit across the edge of a window. */
export class SlidingLog {
  amount = 0;
  byWaiters = 0;
  /** Oldest first. */
  private readonly entries: Entry[] = [];

  constructor(public per: number) {}

  add(amount: number, background: boolean, now: number): Entry {
    this.expire(now);
    const entry = this.entryFor(now);
    entry.at = now;
    entry.unanswered++;
    this.count(entry, amount, background ? amount : 0);
    return entry;
  }

  answered(entry: Entry, now: number): void {
    entry.unanswered--;
    entry.answeredAt = now;
  }

  refund(entry: Entry, amount: number, background: boolean): void {
    entry.unanswered--;
    if (!entry.expired) this.count(entry, -amount, background ? -amount : 0);
  }

  /** The time until the log holds no more than `most`, or until it is empty. */
  timeUntil(measure: Measure, most: number, keepsMargin: boolean, now: number): number {
    this.expire(now);
    let excess = this[measure] * (1 - TOLERANCE) - most;
    let until = now;
    for (const entry of this.entries) {
      if (excess <= 0) break;
      if (entry[measure] <= 0) continue;
      until = Math.max(until, keepsMargin ? this.endOf(entry) : entry.at + this.per);
      excess -= entry[measure];
    }
    return until - now;
  }

  /** The entries of the last `per`, oldest first. */
  recent(now: number): Entry[] {
    return this.entries.filter(({ at, amount }) => at + this.per > now && amount > 0);
  }

  private endOf({ at, unanswered, answeredAt }: Entry): number {
    return Math.min(unanswered > 0 ? Infinity : answeredAt, at + this.per * MAX_MARGIN) + this.per;
  }

  private entryFor(now: number): Entry {
    const { entries } = this;
    const last = entries.at(-1);
    const slotOf = (time: number): number => Math.floor((time * EXACT_ENTRIES) / this.per);
    if (entries.length >= EXACT_ENTRIES && slotOf(last!.at) === slotOf(now)) return last!;
    const entry = {
      at: now,
      amount: 0,
      byWaiters: 0,
      unanswered: 0,
      answeredAt: now,
      expired: false,
    };
    entries.push(entry);
    return entry;
  }

  private count(entry: Entry, amount: number, byWaiters: number): void {
    entry.amount += amount;
    entry.byWaiters += byWaiters;
    this.amount += amount;
    this.byWaiters += byWaiters;
  }

  private expire(now: number): void {
    const { entries } = this;
    while (entries[0] && this.endOf(entries[0]) <= now) {
      const entry = entries.shift()!;
      entry.expired = true;
      this.amount -= entry.amount;
      this.byWaiters -= entry.byWaiters;
    }
    if (entries.length === 0) this.amount = this.byWaiters = 0;
  }
}
