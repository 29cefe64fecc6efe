import { RECENT_ANSWERS, type Ticket } from './traffic.js';

/** Knows the time that our own event loop has lost. */
export interface Stalls {
  between(start: number, now: number): number;
}

/** One or two calls in a row may be late by chance. */
const LATE_IN_A_ROW = 3;
/** How far from the usual time towards the timeout calls are late, and just under it, the aim. */
const LATE = 0.5;
const AIM = 0.45;
/** Without a limit, the usual time follows a slower dependency over this many rounds of calls. */
const ROUNDS_TO_LEARN = 200;
/** What a round of timeouts leaves of the limit. */
const AFTER_TIMEOUT = 0.7;
/** Added in each round, so that instances that share a queue drift to even shares. */
const FAIRNESS = 0.1;
/** One call in ten rounds. */
const LEAST = 0.1;
/** Keeps the limit finite where answers take no time. */
const MOST_ROOM = 100;
/** A cut to this share that leaves answers this slow shows that there is no queue. */
const CUT = 0.75;
const NO_QUICKER = 0.93;

/**
 * A limit on calls in flight that keeps the dependency's queue within the timeout. Times are
 * shares of each call's timeout, so that calls with different ones can be compared.
 */
export class QueueLimit {
  /** `Infinity` while it is off. */
  value = Infinity;
  refusedAt = 0;
  /** Off: the calls sent since the last that was answered in good time. */
  private waiting: Ticket[] = [];
  private usual = 1;
  private recent = NaN;
  private newestAnswered = 0;
  private answeredAt = 0;
  /** Whether it came on in silence, which may be a hang or only a slower dependency. */
  private stalled = false;
  private cutAt = 0;
  private peak = 0;
  private slowest = 0;

  /** Comes on if calls are late, at the load that the dependency was too slow to clear. */
  watch(now: number, stalls?: Stalls): boolean {
    if (this.waiting.length < LATE_IN_A_ROW) return false;
    const call = this.waiting[LATE_IN_A_ROW - 1]!;
    const overdue = now - call.sentAt - this.towardsTimeout(LATE) * call.timeoutMs;
    if (overdue <= 0 || overdue <= (stalls?.between(call.sentAt, now) ?? 0)) return false;
    this.start(call.load, now);
    this.stalled = this.answeredAt < (call.sentAt + now) / 2;
    return true;
  }

  start(value: number, now: number): void {
    this.value = this.peak = Math.min(this.value, value);
    this.refusedAt = this.cutAt = now;
    this.stalled = false;
    this.slowest = 0;
    this.waiting = [];
  }

  lift(): void {
    this.value = Infinity;
    this.stalled = false;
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
    if (ms > this.towardsTimeout(LATE) * timeoutMs) return;
    while (this.waiting.length > 0 && this.waiting[0]!.serial <= serial) this.waiting.shift();
  }

  succeeded(call: Ticket, ms: number): void {
    // With no timeout to aim at, a limit doubles in each round.
    if (call.timeoutMs === Infinity) return this.resize(call, 2);
    const took = ms / call.timeoutMs;
    // A queue grows bit by bit, so a leap is the dependency's new speed.
    if (this.stalled) {
      this.lift();
      this.recent = NaN;
    }
    if (Number.isNaN(this.recent)) this.usual = this.recent = took;
    this.recent += (took - this.recent) / RECENT_ANSWERS;
    // Under a limit the time is our own queue, and must not become the usual one.
    if (this.recent < this.usual) this.usual = this.recent;
    else if (this.value === Infinity) {
      this.usual += (this.recent - this.usual) / (ROUNDS_TO_LEARN * call.load);
    }
    if (this.value === Infinity) return;
    // Where calls go one at a time, the mean is rounds out of date.
    const seen = this.value < 2 ? took : Math.max(took, this.recent);
    this.resize(call, Math.min(MOST_ROOM, this.towardsTimeout(AIM) / (seen || Number.EPSILON)));
    this.audit(call);
  }

  timedOut(call: Ticket, now: number): void {
    this.stalled = false;
    // If a later call was answered, this one was lost, and not held up in a queue.
    if (this.value === Infinity || call.serial < this.newestAnswered) return;
    this.slowest = 1;
    if (call.sentAt < this.cutAt) return;
    this.cutAt = now;
    this.value = Math.max(LEAST, Math.min(this.value, call.load) * AFTER_TIMEOUT);
    this.usual /= 2;
  }

  private towardsTimeout(share: number): number {
    return this.usual + share * (1 - this.usual);
  }

  /** By Little's law, `room` times the load takes `room` times as long. Gets there in one round. */
  private resize({ load }: Ticket, room: number): void {
    const { value } = this;
    if (value > 4 * load * Math.max(1, room)) return;
    const used = Math.min(load, value);
    const change = room >= 1 ? used * (room - 1) : used * room - value;
    this.value = Math.max(LEAST, value + (change + FAIRNESS) / Math.max(2, value));
  }

  /** If fewer calls are no quicker, the dependency is slow and not busy, and gets them back. */
  private audit({ load }: Ticket): void {
    const used = load === 1 ? Math.min(1, this.value) : load;
    this.slowest = Math.max(this.slowest, this.recent);
    if (used <= this.peak && used >= CUT * this.peak) return;
    const slow = this.recent > Math.max(this.towardsTimeout(AIM), NO_QUICKER * this.slowest);
    if (used < this.peak && slow) [this.usual, this.value] = [this.recent, this.peak];
    this.peak = used;
    this.slowest = this.recent;
  }
}
