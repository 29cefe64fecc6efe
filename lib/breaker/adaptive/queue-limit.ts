import { Latency } from './latency.js';
import type { Ticket } from './traffic.js';

/** Knows the time that our own event loop has lost. */
export interface Stalls {
  between(start: number, now: number): number;
}

/** One or two calls in a row may be late by chance. */
const LATE_IN_A_ROW = 3;
/** What a round of timeouts leaves of the limit. */
const AFTER_TIMEOUT = 0.7;
/** Added in each round, so that instances that share a queue drift to even shares. */
const FAIRNESS = 0.1;
/** One call in ten rounds. */
const LEAST = 0.1;
/** Keeps the limit finite where answers take no time. */
const MOST_ROOM = 100;
/** A limit this many times what calls could use has no need to grow. */
const AMPLE = 4;

/** A limit on calls in flight that keeps the dependency's queue within the timeout. */
export class QueueLimit {
  /** `Infinity` while it is off. */
  value = Infinity;
  refusedAt = 0;
  private readonly latency = new Latency();
  /** While it is off, the calls sent since the last that was answered in good time. */
  private readonly waiting: Ticket[] = [];
  private newestAnswered = 0;
  private answeredAt = 0;
  /** Whether it came on in silence, which may be a hang or only a slower dependency. */
  private silent = false;
  private cutAt = 0;

  /** Comes on if calls are late, at the load that the dependency was too slow to clear. */
  watch(now: number, stalls?: Stalls): boolean {
    if (this.waiting.length < LATE_IN_A_ROW) return false;
    const call = this.waiting[LATE_IN_A_ROW - 1]!;
    const overdue = now - call.sentAt - this.latency.late * call.timeoutMs;
    if (overdue <= 0 || overdue <= (stalls?.between(call.sentAt, now) ?? 0)) return false;
    this.start(call.load, now);
    this.silent = this.answeredAt < (call.sentAt + now) / 2;
    return true;
  }

  start(value: number, now: number): void {
    this.value = Math.min(this.value, value);
    this.refusedAt = this.cutAt = now;
    this.silent = false;
    this.waiting.length = 0;
    this.latency.limited();
  }

  lift(): void {
    this.value = Infinity;
    this.silent = false;
  }

  sent(call: Ticket): void {
    if (this.value === Infinity && call.timeoutMs < Infinity) this.waiting.push(call);
  }

  /** For a call that never stood in the queue, or left it. */
  forget(call: Ticket): void {
    const index = this.waiting.lastIndexOf(call);
    if (index >= 0) this.waiting.splice(index, 1);
  }

  answered({ serial, timeoutMs }: Ticket, ms: number, now: number): void {
    this.newestAnswered = Math.max(this.newestAnswered, serial);
    this.answeredAt = now;
    if (ms > this.latency.late * timeoutMs) return;
    while (this.waiting.length > 0 && this.waiting[0]!.serial <= serial) this.waiting.shift();
  }

  succeeded({ load, timeoutMs }: Ticket, ms: number): void {
    // With no timeout to aim at, a limit doubles in each round.
    if (timeoutMs === Infinity) return this.resize(load, 2);
    const { latency } = this;
    // A queue grows bit by bit, so a leap is the dependency's new speed.
    if (this.silent) {
      this.lift();
      latency.startOver();
    }
    const took = ms / timeoutMs;
    latency.record(took);
    if (this.value === Infinity) return latency.learn(load);
    // One answer is noisy and the mean is late: by whole rounds, where calls go one at a time.
    const seen = this.value < 2 ? took : (took + latency.recent) / 2;
    this.resize(load, latency.aim / Math.max(seen, latency.aim / MOST_ROOM));
    if (latency.acquits(took, this.value)) this.lift();
  }

  timedOut(call: Ticket, now: number): void {
    this.silent = false;
    // If a later call was answered, this one was lost, and not held up in a queue.
    if (this.value === Infinity || call.serial < this.newestAnswered) return;
    if (call.sentAt < this.cutAt) return;
    this.cutAt = now;
    this.value = Math.max(LEAST, Math.min(this.value, call.load) * AFTER_TIMEOUT);
    this.latency.resized(1 - AFTER_TIMEOUT);
  }

  /** By Little's law, `room` times the load takes `room` times as long. Gets there in one round. */
  private resize(load: number, room: number): void {
    const { value } = this;
    const used = Math.min(load, value);
    const round = Math.max(2, value);
    const ample = value > AMPLE * load * room;
    const change = room < 1 ? used * room - value : ample ? 0 : used * (room - 1);
    this.value = Math.max(LEAST, value + (change + FAIRNESS) / round);
    this.latency.resized((1 - room - (value > LEAST ? FAIRNESS / value : 0)) / round);
  }
}
