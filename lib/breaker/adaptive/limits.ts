import type { LimitTrigger } from '../state.js';
import { Ceiling } from './ceiling.js';
import { Pace } from './pace.js';
import { QueueLimit, type Stalls } from './queue-limit.js';
import { type Ticket, Traffic } from './traffic.js';

/** What became of a call. */
export type Answer = 'success' | 'failure' | 'throttled' | 'timeout' | 'ignored';

/** A quick error may be anything, so it takes more of them than of 429s. */
const SHEDDING_EVIDENCE = 8;
/** A limit lifts when it has refused nothing for this long, and for this many rounds of calls. */
const CALM_MS = 5000;
const CALM_ROUNDS = 20;
/** After an outage, calls start at the load that succeeded before, with room for chance. */
const RESTART = 1.5;

/** The three limits of an adaptive circuit: for a queue, for quick errors and for 429s. */
export class Limits {
  private queue = new QueueLimit();
  /** Made at the first sign of their trouble, so that a healthy key stays small. */
  private shedding?: Ceiling;
  private pace?: Pace;
  private readonly traffic = new Traffic();
  private spareUsedAt = -Infinity;
  /** By when every call in flight should have ended. */
  private dueAt = 0;
  private recovering = false;

  get concurrency(): number {
    return Math.min(this.queue.value, this.shedding?.value ?? Infinity);
  }

  /** In calls a millisecond. */
  get rate(): number {
    return this.pace?.ceiling.value ?? Infinity;
  }

  get on(): boolean {
    return this.concurrency < Infinity || this.rate < Infinity;
  }

  /** Whether a limit is on for calls that the dependency has turned away. */
  get rejected(): boolean {
    return this.rate < Infinity || (this.shedding?.value ?? Infinity) < Infinity;
  }

  get trigger(): LimitTrigger {
    if (this.rejected) return this.rate < Infinity ? 'throttling' : 'shedding';
    return this.recovering ? 'recovery' : 'lateness';
  }

  /** Lifts the limits that are no longer needed. */
  expire(now: number): void {
    const { queue, shedding, pace } = this;
    const calm = this.calmFor(this.traffic.latencyMs);
    // Calls that never end must not keep their places for good.
    const stuck = now > this.dueAt + calm;
    if (stuck || now > queue.refusedAt + calm) queue.lift();
    if (shedding && shedding.value < Infinity) {
      if (stuck || now > shedding.refusedAt + calm) shedding.lift();
    }
    if (pace && this.rate < Infinity) {
      if (now > pace.ceiling.refusedAt + this.calmFor(1 / this.rate)) pace.ceiling.lift();
    }
  }

  /** The time until a call may go: 0 for now, and `Infinity` for when another has ended. */
  wait(now: number, nested: boolean, stalls?: Stalls): number {
    if (this.queue.watch(now, stalls)) this.recovering = false;
    if (!this.on) return 0;
    const forPlace = nested ? 0 : this.waitForPlace(now);
    if (forPlace > 0) {
      if (this.concurrency === this.queue.value) this.queue.refusedAt = now;
      else this.shedding!.refused(now);
      return forPlace;
    }
    const forTurn = this.pace?.wait(now) ?? 0;
    if (forTurn > 0) this.pace!.ceiling.refused(now);
    return forTurn;
  }

  send(now: number, timeoutMs: number): Ticket {
    const call = this.traffic.send(now, timeoutMs);
    if (call.load > this.concurrency) this.spareUsedAt = now;
    this.dueAt = Math.max(this.dueAt, timeoutMs < Infinity ? now + timeoutMs : now);
    this.queue.sent(call);
    this.shedding?.sent();
    this.pace?.sent();
    return call;
  }

  /** `ms` is the time to its first answer. */
  settle(call: Ticket, answer: Answer, ms: number, now: number, retryAfterMs = 0): void {
    const { queue, traffic } = this;
    traffic.inFlight--;
    if (answer === 'success') {
      traffic.succeeded(call, ms);
      queue.answered(call, ms, now);
      queue.succeeded(call, ms);
    } else if (answer === 'timeout') {
      queue.timedOut(call, now);
    } else if (answer === 'failure' && ms >= traffic.latencyMs / 2) {
      queue.answered(call, ms, now);
      this.shedding?.doubt();
    } else {
      queue.forget(call);
      if (answer === 'failure') this.shed(call, now);
      if (answer === 'throttled')
        (this.pace ??= new Pace()).throttled(call, traffic, retryAfterMs, now);
    }
  }

  /** The circuit has closed, and its dependency may be cold. */
  restart(now: number): void {
    this.queue.start(Math.max(2, RESTART * this.traffic.load), now);
    this.dueAt = Math.max(this.dueAt, now);
    this.recovering = true;
  }

  clear(): void {
    this.queue = new QueueLimit();
    this.shedding = this.pace = undefined;
  }

  /** An error that took less than half a success's time was a refusal to do the work. */
  private shed(call: Ticket, now: number): void {
    const { sent, gapMs, latencyMs, load } = this.traffic;
    const carried = (share: number): number => Math.max((share * latencyMs) / gapMs, load - 1);
    this.shedding ??= new Ceiling(SHEDDING_EVIDENCE);
    this.shedding.rejected(call, sent, now, (share) => Math.min(call.load, carried(share)));
  }

  /** A limit of 2.25 has two places, and a spare one that is in use a quarter of the time. */
  private waitForPlace(now: number): number {
    const room = this.concurrency - this.traffic.inFlight;
    if (room >= 1) return 0;
    return room > 0 ? this.spareUsedAt + this.traffic.latencyMs / room - now : Infinity;
  }

  private calmFor(roundMs: number): number {
    return Math.max(CALM_MS, CALM_ROUNDS * roundMs);
  }
}
