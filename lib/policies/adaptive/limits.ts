import type { LimitTrigger } from '../../breaker/state.js';
import { isThrottling } from '../../classify/classify.js';
import { retryAfterOf } from '../../classify/retry-hints.js';
import { CallTimeoutError } from '../../errors.js';
import type { Outcome } from '../../options/options.js';
import type { EventLoopLag } from '../../pipeline/event-loop-lag.js';
import { Backlog } from './backlog.js';
import { Latency } from './latency.js';
import { AdaptiveRateLimit } from './adaptive-rate-limit.js';
import { QueueLimit } from './queue-limit.js';
import { SheddingLimit } from './shedding-limit.js';
import { type SentCall, Traffic } from './traffic.js';

/** A limit lifts when it has refused nothing for this long, and for this many rounds of calls. */
const CALM_MS = 5000;
const CALM_ROUNDS = 20;
/** At a very low rate, that many rounds could take hours. */
const LONGEST_CALM_MS = 300_000;
/** After an outage, calls start at the load that succeeded before, with room for chance. */
const RESTART = 1.5;

const calmFor = (roundMs: number): number => Math.max(CALM_MS, CALM_ROUNDS * roundMs);

/** The three limits of an adaptive circuit: for a queue, for quick errors and for 429s. */
export class Limits {
  readonly traffic = new Traffic();
  private readonly latency = new Latency();
  /** The rest is made when it is needed, so that a healthy key stays small. */
  private backlog?: Backlog = undefined;
  private queue?: QueueLimit = undefined;
  private shedding?: SheddingLimit = undefined;
  private rateLimit?: AdaptiveRateLimit = undefined;
  private spareTakenAt?: number = undefined;
  /** By when the calls in flight should have ended. */
  private dueAt?: number = undefined;

  get concurrency(): number {
    return Math.min(this.queue?.value ?? Infinity, this.shedding?.value ?? Infinity);
  }

  /** In calls a millisecond. */
  get rate(): number {
    return this.rateLimit?.value ?? Infinity;
  }

  /** Why there is a limit, if there is one. */
  get trigger(): LimitTrigger | undefined {
    if (this.rateLimit?.on) return 'throttling';
    return this.shedding?.on ? 'shedding' : this.queue?.trigger;
  }

  /** Whether there is a limit, other than that after an outage, from which a job recovers by itself. */
  get limitsRequests(): boolean {
    return this.trigger !== undefined && this.trigger !== 'recovery';
  }

  /** Whether a call's failure is one that a limit is already dealing with. */
  dealsWith(sentAt: number): boolean {
    return this.shedding?.on === true || this.queue?.drains(sentAt) === true;
  }

  /** Lifts the limits that are no longer needed. */
  expire(now: number): void {
    const { queue, shedding, rateLimit, dueAt = Infinity } = this;
    const calmSince = now - calmFor(this.traffic.latencyMs);
    // Calls that never end must not keep their slots for good.
    if (queue && Math.min(queue.refusedAt, dueAt) < calmSince) this.queue = undefined;
    if (shedding?.on && Math.min(shedding.refusedAt, dueAt) < calmSince) shedding.lift();
    if (
      rateLimit?.on &&
      rateLimit.refusedAt < now - Math.min(calmFor(1 / rateLimit.value), LONGEST_CALM_MS)
    ) {
      rateLimit.lift();
    }
  }

  /** The time until a call may go: 0 for now, and `Infinity` for when another has ended. */
  wait(now: number, nested: boolean, lag?: EventLoopLag): number {
    if (this.traffic.inFlight === 0 && this.backlog?.isOutOfDate(now)) this.backlog = undefined;
    const { backlog } = this;
    const overdue = backlog?.overdue(this.latency.late, now, lag);
    if (overdue) {
      // That call's load is what the dependency was too slow to clear.
      this.limitQueue(overdue.load, 'lateness', now).silent = backlog!.silentFor(overdue, now);
      this.expect(overdue, now);
    }
    const forSlot = nested ? 0 : this.waitForSlot(now);
    if (forSlot <= 0) return this.rateLimit?.wait(now) ?? 0;
    if (this.queue?.value === this.concurrency) this.queue.refusedAt = now;
    else this.shedding!.refused(now);
    return forSlot;
  }

  /** Like `wait`, for a job's call, which may use only what the other calls leave. */
  waitForSpare(now: number, jobsInFlight: number): number {
    const inFlight = this.traffic.inFlight + (this.limitsRequests ? jobsInFlight : 0);
    if (inFlight >= this.concurrency) return Infinity;
    return this.rateLimit?.waitForSpare(now) ?? 0;
  }

  takeSpare(): void {
    this.rateLimit?.takeSpare();
  }

  send(now: number, timeoutMs: number): SentCall {
    const call = this.traffic.send(now, timeoutMs);
    const { concurrency } = this;
    if (concurrency < Infinity) this.expect(call, now);
    if (call.load > concurrency) this.spareTakenAt = now;
    if (!this.queue && timeoutMs < Infinity) (this.backlog ??= new Backlog()).add(call);
    this.shedding?.sent();
    this.rateLimit?.sent();
    return call;
  }

  /** `ms` is the time to its first answer. */
  record(call: SentCall, outcome: Outcome, error: unknown, ms: number, now: number): void {
    const { traffic } = this;
    traffic.inFlight--;
    // A batch or a pool sends nothing while it waits, so its first answer is the first sign.
    const endsSilence =
      traffic.inFlight > 0 &&
      this.backlog?.has(call) &&
      this.backlog.silentFor(call, now) &&
      traffic.sentAt < call.sentAt + ms / 10;
    if (outcome === 'success' && endsSilence) this.latency.noteJump(ms / call.timeoutMs);
    if (outcome === 'success') return this.workedOn(call, true, ms, now);
    if (outcome === 'ignored') return this.backlog?.forget(call);
    if (error instanceof CallTimeoutError) {
      // If a later call was answered, this one was lost, and not held up in a queue.
      if (call.serial > traffic.newestAnswered) this.queue?.timedOut(call, now);
    } else if (isThrottling(error)) {
      this.backlog?.forget(call);
      (this.rateLimit ??= new AdaptiveRateLimit()).throttled(
        call,
        traffic,
        retryAfterOf(error),
        now,
      );
    } else if (ms < traffic.latencyMs / 2) {
      this.backlog?.forget(call);
      this.shed(call, now);
    } else {
      this.workedOn(call, false, ms, now);
    }
  }

  /** The circuit has closed, and its dependency may be cold. */
  restart(now: number): void {
    const carried = Math.max(2, RESTART * this.traffic.load);
    this.limitQueue(Math.min(carried, this.queue?.value ?? Infinity), 'recovery', now);
    this.dueAt = now;
  }

  clear(): void {
    this.backlog = this.queue = this.shedding = this.rateLimit = undefined;
  }

  private workedOn(call: SentCall, succeeded: boolean, ms: number, now: number): void {
    const { traffic, latency, backlog, queue } = this;
    traffic.newestAnswered = Math.max(traffic.newestAnswered, call.serial);
    backlog?.answered(call, ms <= latency.late * call.timeoutMs, now);
    if (backlog?.empty) this.backlog = undefined;
    if (!succeeded) return this.shedding?.doubt();
    traffic.succeeded(call, ms);
    if (queue) this.queue = queue.succeeded(call, ms) ? queue : undefined;
    else if (call.timeoutMs < Infinity) latency.learn(ms / call.timeoutMs, call.load);
  }

  /** An error in less than half a success's time was a refusal to do the work. */
  private shed(call: SentCall, now: number): void {
    (this.shedding ??= new SheddingLimit()).rejected(call, this.traffic, now);
    this.expect(call, now);
  }

  private limitQueue(value: number, trigger: QueueLimit['trigger'], now: number): QueueLimit {
    this.backlog = undefined;
    return (this.queue = new QueueLimit(value, trigger, this.latency, now));
  }

  private expect({ timeoutMs }: SentCall, now: number): void {
    this.dueAt = timeoutMs < Infinity ? now + timeoutMs : now;
  }

  /** A limit of 2.25 has two slots, and a spare one that is in use a quarter of the time. */
  private waitForSlot(now: number): number {
    const { inFlight, latencyMs } = this.traffic;
    const room = this.concurrency - inFlight;
    if (room <= 0) return Infinity;
    return room < 1 ? (this.spareTakenAt ?? -Infinity) + latencyMs / room - now : 0;
  }
}
