export const MINUTE = 60_000;

/** Counts by topic, in fixed windows of a minute that each start with their first count. */
export class PerMinute {
  private readonly windows = new Map<string, { readonly until: number; count: number }>();

  /** Counts one more, and returns how many there have been in this minute. */
  count(topic: string): number {
    const window = this.windows.get(topic);
    return window && performance.now() < window.until ? ++window.count : this.restart(topic);
  }

  /** Keeps a log line that every call could cause to one a minute. */
  isFirst(topic: string): boolean {
    return this.count(topic) === 1;
  }

  /** Begins a minute with a count of one, which it returns. */
  restart(topic: string): number {
    this.windows.set(topic, { until: performance.now() + MINUTE, count: 1 });
    return 1;
  }
}
