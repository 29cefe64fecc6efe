import { MINUTE } from './once-a-minute.js';

/** Counts by topic, in fixed windows of a minute that each start with their first count. */
export class PerMinute {
  private readonly windows = new Map<string, { readonly until: number; count: number }>();

  /** Counts one more, and returns how many there have been in this minute. */
  count(topic: string): number {
    const now = performance.now();
    let window = this.windows.get(topic);
    if (!window || now >= window.until) {
      window = { until: now + MINUTE, count: 0 };
      this.windows.set(topic, window);
    }
    return ++window.count;
  }
}
