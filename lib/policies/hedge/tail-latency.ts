const PERCENTILE = 0.95;
const SAMPLES_KEPT = 200;
/** The fewest that have a 95th percentile. Sorting no more often also keeps a call cheap. */
const SORT_EVERY = 20;

/** The 95th percentile of a key's recent calls, which is the delay of `hedge: { delay: 'auto' }`. */
export class TailLatency {
  /** Absent until there are enough samples. */
  ms?: number = undefined;
  private readonly samples: number[] = [];
  private seen = 0;

  record(durationMs: number): void {
    this.samples[this.seen++ % SAMPLES_KEPT] = durationMs;
    if (this.seen % SORT_EVERY !== 0) return;
    const sorted = Float64Array.from(this.samples).sort();
    // Timers count in whole milliseconds, and a call that takes just this long is not late.
    this.ms = Math.ceil(sorted[Math.ceil(sorted.length * PERCENTILE) - 1]!) + 1;
  }
}
