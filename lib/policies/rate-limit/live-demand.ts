/**
 * The spans for which a peak is remembered. With fewer, sparse calls would find no room left for
 * them. With more, a backlog would go on leaving room long after the last of them.
 */
const SPANS = 10;

/**
 * The share of the gap between peak and mean that is added to the peak. With less, over 5 in 100
 * calls that come at random times would find no room. With more, that room would stand empty.
 */
const ALLOWANCE = 0.75;

/**
 * What calls that cannot wait ("live" calls) have asked of a window in each recent span, whether
 * or not they got it.
 */
export class LiveDemand {
  /** What the latest call asked for. */
  latest = 0;
  /** The present span comes first. */
  private spans: number[] = [];
  private spanStart = 0;

  add(amount: number, per: number, now: number): void {
    this.advance(per, now);
    if (this.spans.length === 0) this.spanStart = now;
    this.spans[0] = (this.spans[0] ?? 0) + amount;
    this.latest = amount;
  }

  /** The most that a span is likely to see: the recent peak, and more the more that demand varies. */
  expected(per: number, now: number): number {
    this.advance(per, now);
    const past = this.spans.slice(1).filter(Boolean);
    const mean = past.reduce((sum, amount) => sum + amount / past.length, 0);
    const variation = Math.max(mean, ...past) - mean;
    return Math.max(0, ...this.spans) + Math.floor(variation * ALLOWANCE);
  }

  private advance(per: number, now: number): void {
    while (this.spans.length > 0 && now >= this.spanStart + per) {
      this.spanStart += per;
      this.spans = [0, ...this.spans.slice(0, SPANS - 1)];
      if (!this.spans.some(Boolean)) this.spans = [];
    }
  }
}
