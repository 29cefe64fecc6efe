import { performance as eventLoop } from 'node:perf_hooks';
import { onRealTimers, readClock } from './timers.js';

const TICK = 50;
/** Shorter delays are the ordinary life of a busy process, which must still see a hang. */
const SHORTEST_STALL = 100;
const STALLS_KEPT = 100;

const activeMs = (): number => eventLoop.eventLoopUtilization().active;

/**
 * Knows when the event loop stood still, so that no dependency is blamed for that time. A timer
 * ticks steadily, and a tick that comes late marks a stall.
 */
export class EventLoopLag {
  private readonly past: { from: number; to: number }[] = [];
  private dueAt = NaN;
  /** The time that the loop had spent on work, as of the last tick. */
  private activeMs = 0;
  private timer?: NodeJS.Timeout = undefined;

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
    const lateMs = now - this.dueAt;
    if (!(lateMs >= SHORTEST_STALL - TICK) || !onRealTimers()) return 0;
    // A stall may have begun before the tick was due, which only the loop's busy time shows.
    const busyMs = Math.min(activeMs() - this.activeMs, lateMs + TICK);
    const stalledMs = Math.max(lateMs, busyMs);
    return stalledMs >= SHORTEST_STALL ? stalledMs : 0;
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
    const now = readClock();
    return now - start - this.between(start, now);
  }

  private tick(): void {
    const now = onRealTimers() ? performance.now() : NaN;
    const stalledMs = this.present(now);
    if (stalledMs > 0) this.past.unshift({ from: now - stalledMs, to: now });
    if (this.past.length > STALLS_KEPT) this.past.pop();
    this.activeMs = activeMs();
    this.dueAt = now + TICK;
  }
}
