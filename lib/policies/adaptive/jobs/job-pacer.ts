import type { LimitTrigger } from '../../../breaker/state.js';
import { isThrottling } from '../../../classify/classify.js';
import { retryAfterOf } from '../../../classify/retry-hints.js';
import { CallTimeoutError } from '../../../errors.js';
import type { Outcome } from '../../../options/options.js';
import type { Attempt } from '../../../pipeline/contracts.js';
import { LinkedQueue } from '../../../pipeline/linked-queue.js';
import type { SentCall } from '../traffic.js';
import { BadItems } from './bad-items.js';
import { CongestionWindow } from './congestion-window.js';
import { QuotaPacer } from './quota-pacer.js';

/** What was learned is dropped after this long with no call, since the dependency may have changed. */
const FORGET_AFTER_MS = 10_000;
/** Sooner would forget a quota by the minute before its next window is spent. */
const LIFT_AFTER_MS = 65_000;
/** Calls that cannot wait are left room for this long after the last of them. */
const SHARED_FOR_MS = 10_000;
/** A job that has sent nothing for this long is no longer the cause of other calls' 429s. */
const QUIET_MS = 2000;
/** After this many calls' time with no answer, one call in flight is presumed lost. */
const LOST_AFTER_CALLS = 8;
const LEAST_LOST_AFTER_MS = 100;
const FIRST_LOST_AFTER_MS = 10_000;
/** For each success. More calls than this are not lost, but in a queue that is out of order. */
const MOST_LOST = 0.1;

interface JobCall {
  readonly attempt: Attempt;
  readonly sent: SentCall;
}

/**
 * Paces the calls that can wait, which are usually those of a job. Requests come at their own
 * pace, and are limited only once they do harm. A job wants everything at once and loses nothing by
 * a delay, so it starts small and takes more as the dependency shows that it can.
 *
 * It also backs off when the other calls, which cannot wait, meet trouble. That leaves them room.
 */
export class JobPacer {
  /** The error of the last failure, if that was its item's own fault. */
  badItemError: unknown = undefined;
  private readonly badItems = new BadItems();
  private readonly window = new CongestionWindow();
  private quota?: QuotaPacer = undefined;
  /** The calls in flight, oldest first, without those that are presumed lost. */
  private readonly calls = new LinkedQueue<SentCall>();
  private sent = 0;
  private sentAt = -Infinity;
  private usedAt: number;
  /** When it last held a call back, paused for a 429, or had no limit. */
  private limitedAt = 0;
  private succeededAt = -Infinity;
  private otherSentAt = -Infinity;
  /** Calls presumed lost since the last success. */
  private presumedLost = 0;
  private mayForget = 0;

  constructor(private readonly startedAt: number) {
    this.usedAt = startedAt;
  }

  get inFlight(): number {
    return this.calls.size;
  }

  /** Why it holds calls back, unless that is only slow start. */
  get trigger(): LimitTrigger | undefined {
    return this.quota ? 'throttling' : this.window.trigger;
  }

  get concurrency(): number {
    return this.window.trigger ? Math.floor(this.window.size) : Infinity;
  }

  /** In calls a millisecond. */
  rate(now: number): number {
    return this.quota?.rate(now) ?? Infinity;
  }

  /** Calls that keep coming, but below the limits, have no more need of them. */
  liftUnusedLimits(now: number): void {
    if (!this.trigger) this.limitedAt = now;
    if (now < this.limitedAt + LIFT_AFTER_MS + this.lostAfterMs) return;
    this.quota = undefined;
    this.window.startSlowly(this.window.size);
  }

  isOver(now: number): boolean {
    return this.inFlight === 0 && now > this.usedAt + FORGET_AFTER_MS;
  }

  /** The time until its rate lets a call go. Any other wait is only a guess. */
  pause(now: number): number {
    return this.quota?.wait(now) ?? 0;
  }

  /** The time until a call may go, unless another ends first. */
  wait(now: number, outOfTime: boolean): number {
    const ms = this.pause(now);
    this.usedAt = Math.max(this.usedAt, now + ms);
    const size = outOfTime ? this.concurrency : this.window.size;
    if (ms === 0 && this.inFlight + 1 <= size) return 0;
    this.limitedAt = Math.max(this.limitedAt, now + ms);
    return ms || this.untilPresumedLost(now);
  }

  send(now: number, timeoutMs: number): SentCall {
    const shared = now < this.otherSentAt + SHARED_FOR_MS;
    if (!shared) this.window.othersEnded();
    this.window.queueTest.shared = shared;
    this.quota?.sent(now, shared);
    if (this.inFlight + 1 > this.window.size) this.presumedLost++;
    this.sentAt = now;
    const load = this.inFlight + 1;
    const call: SentCall = { serial: ++this.sent, sentAt: now, load, timeoutMs, node: undefined };
    call.node = this.calls.push(call);
    return call;
  }

  /** A call that cannot wait has been sent. */
  otherSent(now: number): void {
    this.otherSentAt = now;
    this.quota?.otherSent();
  }

  /** `ms` is the time to its first answer. */
  record(
    { attempt, sent: call }: JobCall,
    outcome: Outcome,
    error: unknown,
    ms: number,
    now: number,
  ): void {
    this.usedAt = Math.max(this.usedAt, now);
    if (outcome === 'success') {
      this.succeededAt = now;
      this.presumedLost = 0;
      this.badItems.succeeded(call);
      this.window.succeeded(call, ms, this.inFlight, this.sent);
      this.forgetLost(Math.min(call.sentAt, now - this.lostAfterMs));
    }
    this.calls.remove(call.node);
    // A timeout is a reason to send less, also where it is not the dependency's fault.
    if (outcome !== 'failure' && !(error instanceof CallTimeoutError)) return;
    if (isThrottling(error)) return this.throttled(call, true, error, now);
    const item = this.badItems.failed(attempt, call);
    this.badItemError = item === 'bad' ? error : undefined;
    if (!item) this.window.failed(call, this.inFlight, this.sent);
  }

  /** Hears how another call has ended. Returns whether the job takes its failure upon itself. */
  recordOther(call: SentCall, outcome: Outcome, error: unknown, now: number): boolean {
    if (outcome === 'success') this.window.otherSucceeded();
    if (outcome !== 'failure') return false;
    if (isThrottling(error)) {
      this.throttled(call, false, error, now);
      return now < this.sentAt + QUIET_MS;
    }
    // A dependency that answers 429 when it has had too much fails for other reasons here.
    if (this.quota || this.inFlight <= 1 || error instanceof CallTimeoutError) return false;
    this.window.otherFailed(this.inFlight);
    return true;
  }

  /** Whether a failure may only mean that the job sends too much, which is being dealt with. */
  dealsWith(sentAt: number, error: unknown): boolean {
    if (!(error instanceof CallTimeoutError)) return this.inFlight > 0;
    return this.succeededAt > (sentAt + performance.now()) / 2;
  }

  restart(now: number): void {
    this.usedAt = Math.max(this.usedAt, now);
    this.window.restart();
  }

  private get lostAfterMs(): number {
    if (this.succeededAt === -Infinity) return FIRST_LOST_AFTER_MS;
    return Math.max(LEAST_LOST_AFTER_MS, LOST_AFTER_CALLS * this.window.queueTest.meanMs);
  }

  /** A call that is long overdue, and has been overtaken, would hold its slot until its timeout. */
  private forgetLost(sentBefore: number): void {
    const { calls } = this;
    this.mayForget = Math.min(this.mayForget + MOST_LOST, this.window.size);
    while (this.mayForget >= 1 && calls.first && calls.first.item.sentAt < sentBefore) {
      calls.remove(calls.first);
      this.mayForget--;
    }
  }

  /** All the calls in flight may be lost, so one more may go after a long silence. */
  private untilPresumedLost(now: number): number {
    const silentSince = Math.max(this.succeededAt, this.sentAt);
    return Math.max(0, silentSince + this.lostAfterMs * 2 ** this.presumedLost - now);
  }

  private throttled({ sentAt }: SentCall, own: boolean, error: unknown, now: number): void {
    this.quota ??= new QuotaPacer(this.sent - 1, now - this.startedAt, now);
    this.quota.throttled(sentAt, own, retryAfterOf(error), now);
    const resumesAt = now + this.quota.wait(now);
    this.usedAt = Math.max(this.usedAt, resumesAt);
    this.limitedAt = Math.max(this.limitedAt, resumesAt);
  }
}
