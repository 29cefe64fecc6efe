import type { Latency } from './latency.js';
import type { SentCall } from './traffic.js';

/** What a round of timeouts takes off: less than half, as they may be calls that were lost. */
const TIMEOUT_CUT = 0.3;
/** Added in each round, so that instances that share a queue drift to even shares. */
const FAIRNESS = 0.1;
/** One call in ten rounds. */
const LEAST = 0.1;
/** Keeps the limit finite where answers take no time. */
const MOST_ROOM = 100;
/** A limit this many times what calls could use has no need to grow. */
const AMPLE = 4;

/**
 * A limit on calls in flight that keeps the dependency's queue within the timeout. When a
 * dependency is saturated, answer time grows in step with the calls in flight (Little's law). So
 * the limit is scaled by the time that is aimed at over the time that was seen, as in TCP Vegas.
 */
export class QueueLimit {
  refusedAt: number;
  /** Whether it came on in silence, which may be a hang or only a slower dependency. */
  silent = false;
  private cutAt = 0;
  private alive = false;

  constructor(
    public value: number,
    readonly trigger: 'lateness' | 'recovery',
    private readonly latency: Latency,
    private readonly since: number,
  ) {
    this.refusedAt = since;
    latency.limited();
  }

  /** Whether a call joined the queue that this limit is already draining. */
  drains(sentAt: number): boolean {
    return this.alive && sentAt < this.since;
  }

  /** Returns whether the limit is still of use. */
  succeeded({ sentAt, load, timeoutMs }: SentCall, ms: number): boolean {
    this.alive = true;
    if (timeoutMs === Infinity) {
      // With no timeout to aim at, it doubles in each round.
      this.resize(load, 2);
      return true;
    }
    const { latency } = this;
    const took = ms / timeoutMs;
    // A queue grows bit by bit, so a leap is the dependency's new speed.
    if (this.silent) latency.startOver();
    latency.record(took);
    if (this.silent) return false;
    // One answer is noisy and the mean is late: by whole rounds, where calls go one at a time.
    const seen = this.value < 2 ? took : (took + latency.recent) / 2;
    this.resize(load, latency.aim / Math.max(seen, latency.aim / MOST_ROOM));
    // Only calls that were sent under the limit can show whether it helps.
    return sentAt < this.since || !latency.isIneffective(took, this.value);
  }

  timedOut({ sentAt, load }: SentCall, now: number): void {
    this.silent = false;
    // Calls from before a hang say nothing of the limit that the dependency will need.
    if (sentAt < (this.alive ? this.cutAt : Math.max(this.cutAt, this.since))) return;
    this.cutAt = now;
    this.value = Math.max(LEAST, Math.min(this.value, load) * (1 - TIMEOUT_CUT));
    this.latency.resized(TIMEOUT_CUT);
  }

  /** By Little's law, `room` times the load takes `room` times as long. Gets there in one round. */
  private resize(load: number, room: number): void {
    const { value } = this;
    const used = Math.min(load, value);
    const round = Math.max(2, value);
    const growth = value > AMPLE * load * room ? 0 : used * (room - 1);
    const change = room < 1 ? used * room - value : growth;
    this.value = Math.max(LEAST, value + (change + FAIRNESS) / round);
    this.latency.resized((1 - room - (value > LEAST ? FAIRNESS / value : 0)) / round);
  }
}
