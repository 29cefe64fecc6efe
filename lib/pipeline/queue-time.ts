/** The time for which at least one of an attempt's nested calls stood in a queue of ours. */
export class QueueTime {
  private waiting = 0;
  private since = 0;
  private earlierMs = 0;

  get ms(): number {
    return this.earlierMs + (this.waiting > 0 ? performance.now() - this.since : 0);
  }

  enter(): void {
    if (this.waiting++ === 0) this.since = performance.now();
  }

  leave(): void {
    if (--this.waiting === 0) this.earlierMs += performance.now() - this.since;
  }

  /** For a stream, which is judged by one item at a time. */
  restart(now: number): void {
    this.earlierMs = 0;
    this.since = now;
  }
}
