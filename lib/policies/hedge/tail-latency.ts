const PERCENTILE = 0.95;
const SAMPLES_KEPT = 200;
/** The fewest that have a 95th percentile. Sorting no more often also keeps a call cheap. */
const SORT_EVERY = 20;
/** Fewer calls in a row are late by chance. */
const LATE_IN_A_QUEUE = 3;

/** The 95th percentile of a key's recent calls, which is the delay of `hedge: { delay: 'auto' }`. */
export class TailLatency {
  /** Absent until there are enough samples. */
  ms?: number = undefined;
  private readonly samples: number[] = [];
  private seen = 0;
  private lateInARow = 0;

  /** Takes a call that has become late. Returns whether it is in a queue, which a hedge would only join. */
  lateInQueue(): boolean {
    return ++this.lateInARow >= LATE_IN_A_QUEUE;
  }

  record(durationMs: number): void {
    if (durationMs <= (this.ms ?? Infinity)) this.lateInARow = 0;
    this.samples[this.seen++ % SAMPLES_KEPT] = durationMs;
    if (this.seen % SORT_EVERY !== 0) return;
    const sorted = Float64Array.from(this.samples).sort();
    // Timers count in whole milliseconds, and a call that takes just this long is not late.
    this.ms = Math.ceil(sorted[Math.ceil(sorted.length * PERCENTILE) - 1]!) + 1;
  }
}
