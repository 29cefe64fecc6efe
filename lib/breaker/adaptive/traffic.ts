/** One call that was let through. */
export interface Ticket {
  readonly serial: number;
  readonly sentAt: number;
  /** The calls in flight when it was sent, with itself. */
  readonly load: number;
  /** `Infinity` for none. */
  readonly timeoutMs: number;
}

/** Few enough answers to follow a queue as it grows, and enough that no single one decides. */
export const RECENT_ANSWERS = 8;
/** Enough calls to span the pause between two batches. */
const RECENT_CALLS = 64;
/** A longer pause is idleness, and says nothing of the rate. */
const LONGEST_GAP = 5000;
/** Keeps the rate finite where the clock has not moved. */
const SHORTEST_GAP = 0.001;

/** What has been sent of late, and how long its successes took. */
export class Traffic {
  inFlight = 0;
  sent = 0;
  /** The mean time between two calls. */
  gapMs = 0;
  latencyMs = 0;
  /** The mean load at which calls succeeded. */
  load = 0;
  private sentAt = -Infinity;
  private successes = 0;

  send(now: number, timeoutMs: number): Ticket {
    const gap = Math.min(Math.max(now - this.sentAt, SHORTEST_GAP), LONGEST_GAP);
    this.gapMs += (gap - this.gapMs) / Math.min(++this.sent, RECENT_CALLS);
    this.sentAt = now;
    return { serial: this.sent, sentAt: now, load: ++this.inFlight, timeoutMs };
  }

  succeeded({ load }: Ticket, ms: number): void {
    const count = Math.min(++this.successes, RECENT_ANSWERS);
    this.latencyMs += (ms - this.latencyMs) / count;
    this.load += (load - this.load) / count;
  }
}
