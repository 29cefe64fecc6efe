import { LONGEST_WAIT } from '../probe-schedule.js';

/** Providers count over a second or more, so what they took at once may be a second's worth. */
const SHORTEST_QUOTA_MS = 1000;
/** The first pause after a 429 that names none. It doubles while nothing is accepted. */
const FIRST_PAUSE_MS = 100;
/** The accepted calls over which the rate is averaged. */
const MEMORY = 100;
/** Calls come unevenly, so unused time is kept: this much, and always enough for one call. */
const SLACK_MS = 200;
/** Of the room that builds up during a long pause, the share that is used soon after it. */
const CATCH_UP = 0.9;
/** A longer `Retry-After` is the end of a fixed window, all of which is there to use at once. */
const LONG_PAUSE_MS = 5000;
/** Catching up goes this many times as fast. All at once, every call beyond the quota would be wasted. */
const CATCH_UP_SPEED = 20;

/** How close to the quota a job goes: alone, and beside calls that cannot wait. */
const MARGINS = {
  alone: { startAt: 0.95, spareCalls: 1.5, cycleCalls: 30 },
  shared: { startAt: 0.85, spareCalls: 5, cycleCalls: 100 },
};

/**
 * Finds the rate at which a job can send to a dependency that answers 429. A quota is spent at
 * each 429, so the calls that were accepted between two of them are what it allows in that time.
 *
 * After a 429 the job pauses, for the `Retry-After` if there is one. It goes on just below the
 * measured rate, and speeds up until the next 429, slowly at first and then steeply.
 */
export class QuotaPacer {
  /** Whether calls that cannot wait draw on the same quota. */
  private shared = false;
  /** In calls a millisecond. */
  private measured: number;
  private nextAt = 0;
  private resumeAt = 0;
  private pauseMs = 0;
  /** Calls that may go sooner when the pause ends. */
  private credit = 0;
  /** The last 429 that followed accepted calls, and the calls accepted since. */
  private cycleStartedAt: number;
  private accepted = 0;
  /** All calls since the last pause, but for those that caught up. */
  private cycleCalls = 0;
  /** Calls sent before the last pause began met the same limit, and say nothing new. */
  private pausedAt = -Infinity;
  private readonly recent = { accepted: 0, ms: 0 };

  /** Made at the first 429, from the calls that were accepted until then. */
  constructor(accepted: number, elapsedMs: number, now: number) {
    this.measured = Math.max(1, accepted) / Math.max(elapsedMs, SHORTEST_QUOTA_MS);
    this.cycleStartedAt = now;
  }

  /** In calls a millisecond. */
  rate(now: number): number {
    return this.measured * (this.margin.startAt + 0.1 * this.progress(now) ** 2);
  }

  /** The time until a call may go. */
  wait(now: number): number {
    return Math.max(0, this.resumeAt - now, this.nextAt - now);
  }

  sent(now: number, shared: boolean): void {
    this.shared = shared;
    this.accepted++;
    const catchesUp = this.credit >= 1;
    if (catchesUp) this.credit--;
    else this.cycleCalls++;
    const gapMs = 1 / this.rate(now) / (catchesUp ? CATCH_UP_SPEED : 1);
    const slackMs = catchesUp ? gapMs : Math.max(gapMs, SLACK_MS);
    this.nextAt = Math.max(this.nextAt, now - slackMs) + gapMs;
  }

  otherSent(): void {
    this.cycleCalls++;
  }

  /** `own` is false for a call that was not the job's. */
  throttled(sentAt: number, own: boolean, retryAfterMs: number, now: number): void {
    if (own && sentAt > this.pausedAt) this.accepted--;
    else if (own) this.recent.accepted = Math.max(0, this.recent.accepted - 1);
    if (sentAt > this.pausedAt && now >= this.resumeAt) this.pause(now);
    const askedMs = Math.min(retryAfterMs, LONGEST_WAIT);
    if (now + askedMs <= this.resumeAt) return;
    this.nextAt = this.resumeAt = now + askedMs;
    const earned = this.recent.ms > 0 && !this.shared ? this.measured * askedMs : 0;
    const hasReset = askedMs >= LONG_PAUSE_MS && earned >= 2 * this.margin.spareCalls;
    this.credit = hasReset ? Infinity : CATCH_UP * earned - this.margin.spareCalls;
  }

  private get margin(): (typeof MARGINS)['alone'] {
    return this.shared ? MARGINS.shared : MARGINS.alone;
  }

  /** How far the present cycle has come. The next 429 is due at a little over 1. */
  private progress(now: number): number {
    // A rate that was measured over few calls may be far too low, and is left behind sooner.
    const calls = Math.min(
      this.margin.cycleCalls,
      4 + Math.max(this.recent.accepted, this.measured * SHORTEST_QUOTA_MS),
    );
    const elapsedMs = Math.max(0, now - this.resumeAt);
    return Math.min(this.cycleCalls / calls, elapsedMs / SHORTEST_QUOTA_MS);
  }

  private pause(now: number): void {
    if (this.accepted > 0) this.measure(now);
    else this.pauseMs = Math.min(LONGEST_WAIT, Math.max(FIRST_PAUSE_MS, 2 * this.pauseMs));
    this.pausedAt = now;
    this.credit = this.cycleCalls = 0;
    this.nextAt = this.resumeAt = now + this.pauseMs;
  }

  private measure(now: number): void {
    const { recent, accepted } = this;
    // Where it had to speed up a lot, the mean of the cycle is well below the quota.
    const reached = this.progress(now) > 2 ? 0.7 * this.rate(now) : 0;
    const kept = Math.exp(-accepted / MEMORY);
    recent.accepted = kept * recent.accepted + accepted;
    recent.ms = kept * recent.ms + (now - this.cycleStartedAt);
    this.measured = Math.max(reached, recent.accepted / recent.ms, 1 / LONGEST_WAIT);
    this.cycleStartedAt = now;
    this.accepted = 0;
    this.pauseMs = Math.min(LONGEST_WAIT, this.margin.spareCalls / this.measured);
  }
}
