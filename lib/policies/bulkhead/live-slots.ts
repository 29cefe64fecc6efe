import { LinkedQueue } from '../../pipeline/linked-queue.js';

/**
 * A peak is remembered for one to two of these. With a shorter one, sparse calls would find no slot
 * kept for them. With a longer one, slots would stand empty long after the last such call.
 */
const PERIOD_MS = 5000;
const RECENT_CALLS = 8;

/**
 * How many slots the calls that cannot wait ("live" calls) have needed of late: the peak of those in
 * flight. One that was refused counts as in flight for as long as such a call usually holds its slot.
 */
export class LiveSlots {
  active = 0;
  private readonly refusedAt = new LinkedQueue<number>();
  private holdMs = 0;
  private peak = 0;
  private earlierPeak = 0;
  private periodEndsAt = 0;

  /** The slots to keep. */
  slots(now: number): number {
    if (now >= this.periodEndsAt) {
      this.earlierPeak = now < this.periodEndsAt + PERIOD_MS ? this.peak : 0;
      this.peak = 0;
      this.periodEndsAt = now + PERIOD_MS;
    }
    return Math.max(this.peak, this.earlierPeak, this.active);
  }

  /** The time until `slots` may fall by itself. */
  untilReview(now: number): number {
    return this.periodEndsAt - now;
  }

  /** Such a call has come. `most` bounds what is remembered. */
  arrived(refused: boolean, now: number, most: number): void {
    const { refusedAt } = this;
    this.slots(now);
    while (refusedAt.first && (refusedAt.first.item < now - this.holdMs || refusedAt.size > most)) {
      refusedAt.remove(refusedAt.first);
    }
    this.peak = Math.max(this.peak, this.active + refusedAt.size + 1);
    if (refused) refusedAt.push(now);
  }

  released(ms: number): void {
    this.active--;
    this.holdMs += (ms - this.holdMs) / (this.holdMs === 0 ? 1 : RECENT_CALLS);
  }
}
