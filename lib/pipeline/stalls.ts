import { onRealTimers } from './timers.js';

const TICK = 50;
/** Shorter delays are the ordinary life of a busy process, which must still see a hang. */
const SHORTEST_STALL = 100;
const STALLS_KEPT = 100;

/** Knows when the event loop stood still, so that no dependency is blamed for that time. */
export class Stalls {
  private readonly past: { from: number; to: number }[] = [];
  private dueAt = NaN;
  private timer?: NodeJS.Timeout;

  start(): void {
    if (!onRealTimers()) return;
    this.timer ??= setInterval(() => this.tick(), TICK).unref();
    this.tick();
  }

  stop(): void {
    // By its own method, since the timers may be fake by now.
    this.timer?.close();
    this.dueAt = NaN;
  }

  /** How long the loop has been standing still, up to now. */
  present(now: number): number {
    return now - this.dueAt >= SHORTEST_STALL && onRealTimers() ? now - this.dueAt : 0;
  }

  /** The time lost between `start` and `now`. */
  between(start: number, now: number): number {
    if (!onRealTimers()) return 0;
    let lost = Math.min(this.present(now), now - start);
    for (const { from, to } of this.past) {
      if (to <= start) break;
      lost += to - Math.max(from, start);
    }
    return lost;
  }

  /** The time since `start`, less what was lost. */
  timeAwakeSince(start: number): number {
    const now = performance.now();
    return now - start - this.between(start, now);
  }

  private tick(): void {
    const now = onRealTimers() ? performance.now() : NaN;
    if (this.present(now) && this.past.unshift({ from: this.dueAt, to: now }) > STALLS_KEPT) {
      this.past.pop();
    }
    this.dueAt = now + TICK;
  }
}
