import type { QueueNode } from '../../pipeline/linked-queue.js';

/** One call that was let through. */
export interface SentCall {
  readonly serial: number;
  readonly sentAt: number;
  /** The calls in flight when it was sent, with itself. */
  readonly load: number;
  /** `Infinity` for none. */
  readonly timeoutMs: number;
  /** Where it stands in the list of its backlog or its job. */
  node: QueueNode<SentCall> | undefined;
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
  /** The highest serial that the dependency has worked on and answered. */
  newestAnswered = 0;
  /** The mean time between two calls. */
  gapMs = 0;
  latencyMs = 0;
  /** The mean load at which calls succeeded. */
  load = 0;
  sentAt = 0;

  send(now: number, timeoutMs: number): SentCall {
    const gap = Math.min(Math.max(now - this.sentAt, SHORTEST_GAP), LONGEST_GAP);
    this.gapMs += (gap - this.gapMs) / Math.min(Math.max(1, this.sent), RECENT_CALLS);
    this.sentAt = now;
    return {
      serial: ++this.sent,
      sentAt: now,
      load: ++this.inFlight,
      timeoutMs,
      node: undefined,
    };
  }

  succeeded({ load }: SentCall, ms: number): void {
    const count = this.latencyMs === 0 ? 1 : RECENT_ANSWERS;
    this.latencyMs += (ms - this.latencyMs) / count;
    this.load += (load - this.load) / count;
  }
}
