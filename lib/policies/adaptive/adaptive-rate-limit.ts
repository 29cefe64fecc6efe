import { AimdLimit } from './aimd-limit.js';
import { LONGEST_WAIT } from './probe-schedule.js';
import type { SentCall, Traffic } from './traffic.js';

/** A 429 says what is wrong, so it takes only enough of them to rule out a stray one. */
const EVIDENCE = 3;
/** Where fewer than this share of calls get one, a limit would cost more than it saves. */
const TOLERATED = 0.1;
/** Calls come unevenly, so unused tokens are kept: for this long, and always at least two. */
const BURST_MS = 200;
const LEAST_BURST = 2;

/** A token bucket for a dependency that answers 429. Its rate, in calls a millisecond, is learned. */
export class AdaptiveRateLimit extends AimdLimit {
  private tokens = 0;
  /** In the future while a `Retry-After` is obeyed. */
  private countedAt = 0;

  constructor() {
    super(EVIDENCE, TOLERATED);
  }

  /** The time until a call may go. */
  wait(now: number): number {
    if (!this.on) return 0;
    const wait = this.timeUntil(1, now);
    if (wait > 0) this.refused(this.countedAt);
    return wait;
  }

  /** Like `wait`, for a call that may take only a token that would go unused. */
  waitForSpare(now: number): number {
    return this.on ? this.timeUntil(this.burst, now) : 0;
  }

  takeSpare(): void {
    if (this.on) this.tokens--;
  }

  override sent(): void {
    this.tokens--;
    super.sent();
  }

  throttled(call: SentCall, traffic: Traffic, retryAfterMs: number, now: number): void {
    // While it stands still, more of them say nothing new.
    if (now >= this.countedAt) this.rejected(call, traffic, now);
    if (!this.on) return;
    this.countedAt = Math.max(this.countedAt, now + Math.min(retryAfterMs, LONGEST_WAIT));
    this.refusedAt = this.countedAt;
    this.tokens = Number(this.countedAt > now);
  }

  private get burst(): number {
    return Math.max(LEAST_BURST, this.value * BURST_MS);
  }

  private timeUntil(tokens: number, now: number): number {
    if (now > this.countedAt) {
      this.tokens = Math.min(this.burst, this.tokens + (now - this.countedAt) * this.value);
      this.countedAt = now;
    }
    return this.countedAt - now + Math.max(0, tokens - this.tokens) / this.value;
  }

  protected startAt(accepted: number, { gapMs }: Traffic): number {
    return Math.max(accepted / gapMs, 1 / LONGEST_WAIT);
  }
}
