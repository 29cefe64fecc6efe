/** Live calls are sent even without a token. A larger debt would keep a job waiting long after them. */
const MOST_OWED = 5;
/** Sums of fractions must not make a call wait for a token that is there. */
const ROUNDING = 1e-9;

/** Spaces calls out at a rate that may change at any time. */
export class TokenBucket {
  private tokens = 0;
  /** In the future during a pause. */
  private countedAt = 0;

  /** The time until it holds `wanted` tokens. `rate` is in calls a millisecond. */
  timeUntil(wanted: number, rate: number, size: number, now: number): number {
    if (now > this.countedAt) {
      this.tokens = Math.min(size, this.tokens + (now - this.countedAt) * rate);
      this.countedAt = now;
    }
    return this.countedAt - now + Math.max(0, wanted - this.tokens - ROUNDING) / rate;
  }

  take(): void {
    this.tokens = Math.max(-MOST_OWED, this.tokens - 1);
  }

  isPaused(now: number): boolean {
    return now < this.countedAt;
  }

  /** One call may go at that time, and no burst. */
  pauseUntil(time: number): void {
    this.countedAt = time;
    this.tokens = 1;
  }
}
