// How many calls a second a dependency takes that answers 429. Its quota is spent each time that
// 429s begin, so the calls that were accepted in one such cycle are what it allows, much as TCP
// Westwood measures a link. The rate goes on just below that, and rises until the next 429s, slowly
// at first and then steeply.
//
// 429s may go on for long, until a window ends or as a lock-out, and the two look alike. The quota
// is then at least what was accepted over the whole time, and at most the pace that spent it. The
// search goes on from between the two, and the longer the 429s lasted, the later it risks more.
import { Estimator } from './estimator.js';
import { LONGEST_WAIT } from './probe-schedule.js';
import { TokenBucket } from './token-bucket.js';
import { IDLE_MS, type SentCall, type Traffic } from './traffic.js';

/** A 429 says what is wrong, so a job takes only a few for chance. */
const USUAL_429S = 0.02;
/** Providers count over a second or more, so what they took at once may be a second's worth. */
const SHORTEST_QUOTA_MS = 1000;
/** The accepted calls over which the rate is averaged. */
const MEMORY = 100;
/** Fewer accepted calls measure nothing. */
const LEAST_ACCEPTED = 3;
/** A cycle with this share of 429s shows a quota that has shrunk, so the past is forgotten. */
const SHRUNK = 0.25;
/** A cycle starts at this share of the measured rate. */
const START_AT = 0.95;
/** A pace that has spent the quota is regained only up to this share. */
const BELOW = 0.7;
/** After a lock-out, a try for more waits this many times its length. With less, they would recur. */
const PATIENCE = 8;

/**
 * `cycle` is the calls that pay for a try for more, `spare` the calls' worth of quota that a pause
 * after 429s leaves, and `burstMs` the unused time that is kept. Beside a job, a try turns live calls
 * away, so only those count towards a cycle. Live calls come unevenly, and need a larger burst.
 */
const TERMS = {
  job: { cycle: 60, spare: 1.5, burstMs: 200, leastBurst: 2 },
  shared: { cycle: 60, spare: 5, burstMs: 200, leastBurst: 2 },
  live: { cycle: 30, spare: 1.5, burstMs: 500, leastBurst: 3 },
};

/** The calls from one cut to the next. */
class Cycle {
  /** Those in flight are presumed to be. */
  accepted = 0;
  hasSucceeded = false;
  /** When its first accepted call was sent. */
  startedAt: number;

  constructor(
    readonly cutAt: number,
    /** The calls that were sent before it: in all, and live ones. */
    readonly after: number,
    readonly afterLive: number,
  ) {
    this.startedAt = cutAt;
  }

  /** How long nothing was accepted. */
  get blockedMs(): number {
    return this.startedAt - this.cutAt;
  }
}

export class RateEstimator extends Estimator {
  private readonly bucket = new TokenBucket();
  private cycle = new Cycle(0, 0, 0);
  /** Sums over the cycles that are remembered. Absent while there is no limit. */
  private past?: {
    accepted: number;
    sendingMs: number;
    blockedMs: number;
    calls: number;
    isFirst: boolean;
  } = undefined;
  /** The mean time between the latest calls. */
  private gapMs = 0;

  constructor(traffic: Traffic) {
    super(traffic, USUAL_429S);
  }

  /** In calls a millisecond. */
  get limit(): number {
    return this.rateAt(this.traffic.sentAt);
  }

  /** How long a quota is worth remembering while nothing uses it. */
  get memoryMs(): number {
    return LONGEST_WAIT + PATIENCE * this.cycle.blockedMs;
  }

  /** The time until a call may go. With `yields`, it takes only a token that would go unused. */
  roomIn(yields: boolean, now: number): number {
    if (!this.past) return 0;
    const rate = this.rateAt(now);
    const burst = Math.max(this.terms.leastBurst, rate * this.terms.burstMs);
    return this.bucket.timeUntil(yields ? burst : 1, rate, burst, now);
  }

  override sent(call: SentCall): void {
    super.sent(call);
    const { sentAt: now, gapMs } = call;
    this.gapMs += (gapMs - this.gapMs) / 10;
    if (!this.past && gapMs > IDLE_MS) this.cycle.accepted = 0;
    if (this.cycle.accepted++ === 0) this.cycle.startedAt = now;
    this.roomIn(false, now);
    this.bucket.take();
  }

  succeeded({ serial }: SentCall): void {
    if (serial > this.cycle.after) this.cycle.hasSucceeded = true;
  }

  rejected(call: SentCall, now: number): void {
    const { cycle, past } = this;
    if (call.serial <= cycle.after) {
      if (past) past.accepted = Math.max(1, past.accepted - 1);
      return;
    }
    // Live calls may have gone on for days, so their count starts at the first 429.
    const isFirst = !past && !this.observation && !this.traffic.hasJob;
    cycle.accepted = isFirst ? 0 : Math.max(0, cycle.accepted - 1);
    const isBlocked = past && (!cycle.hasSucceeded || cycle.accepted < LEAST_ACCEPTED);
    this.weigh(call, !isBlocked, now);
    if (!isBlocked || this.bucket.isPaused(now)) return;
    const pauseMs = ((now - cycle.cutAt) * 0.5) / (1 + cycle.accepted);
    this.pause(Math.max(this.roundMs, pauseMs), now);
  }

  override release(): void {
    super.release();
    this.restore();
  }

  restore(): void {
    this.past = undefined;
    this.startCycle(this.traffic.sentAt);
  }

  /** What gets through. A quota lets the same through however much is sent. */
  protected get level(): number {
    return this.cycle.accepted / (this.traffic.sentAt + 1 - this.cycle.cutAt);
  }

  protected get roundMs(): number {
    return 1 / this.bounds().measured;
  }

  protected cut(share: number, now: number): void {
    const { past, cycle } = this;
    const accepted = Math.max(1, cycle.accepted);
    const sendingMs = Math.max(past ? 1 : SHORTEST_QUOTA_MS, now - cycle.startedAt);
    const next = {
      accepted,
      sendingMs,
      blockedMs: 0,
      calls: past ? this.cycleCalls : 0,
      isFirst: !past,
    };
    // The first cycle may have spent a burst that does not come again.
    if (past && !past.isFirst && share <= SHRUNK) {
      const kept = Math.exp(-accepted / MEMORY);
      next.accepted += kept * past.accepted;
      next.sendingMs += kept * past.sendingMs;
      next.blockedMs = kept * (past.blockedMs + cycle.blockedMs);
    }
    // Where it had to speed up a lot, the mean of the cycle is well below the quota.
    const reached = past ? 0.75 * Math.min(this.rateAt(now), 1 / this.gapMs) : 0;
    if (reached > (1.2 * next.accepted) / next.sendingMs) {
      Object.assign(next, { accepted: 8, sendingMs: 8 / reached, blockedMs: 0 });
    }
    this.past = next;
    this.startCycle(now);
    this.pause(this.terms.spare * this.roundMs, now);
  }

  private get terms(): (typeof TERMS)['job'] {
    if (this.confirmed) return TERMS.live;
    return this.traffic.hasLiveCalls ? TERMS.shared : TERMS.job;
  }

  private get cycleCalls(): number {
    const { cycle, traffic } = this;
    return this.terms === TERMS.shared ? traffic.live.sent - cycle.afterLive : cycle.accepted;
  }

  private startCycle(now: number): void {
    this.cycle = new Cycle(now, this.traffic.sent, this.traffic.live.sent);
  }

  private pause(ms: number, now: number): void {
    this.bucket.pauseUntil(now + Math.min(LONGEST_WAIT, ms));
  }

  /** The pace that spent the quota, and the geometric mean of that and the rate over the whole time. */
  private bounds(): { pace: number; measured: number } {
    const { accepted = Infinity, sendingMs = 1, blockedMs = 0 } = this.past ?? {};
    const wholeMs = sendingMs + blockedMs + this.cycle.blockedMs;
    const pace = accepted / Math.max(sendingMs, Math.min(wholeMs, SHORTEST_QUOTA_MS));
    return { pace, measured: Math.max(1 / LONGEST_WAIT, Math.sqrt((pace * accepted) / wholeMs)) };
  }

  private rateAt(now: number): number {
    const { past, cycle, terms } = this;
    if (!past) return Infinity;
    const { pace, measured } = this.bounds();
    const { blockedMs } = cycle;
    const elapsedMs = cycle.accepted > 0 ? Math.max(0, now - cycle.startedAt) : 0;
    const regained = Math.min(
      BELOW * pace,
      measured * (1 + elapsedMs / Math.max(SHORTEST_QUOTA_MS, blockedMs)),
    );
    // A rate that was measured over few calls may be far too low, and is left behind sooner.
    const isShared = terms === TERMS.shared;
    const calls = Math.min(
      terms.cycle,
      8 + (isShared ? past.calls : Math.max(past.accepted, measured * SHORTEST_QUOTA_MS)),
    );
    const cycleMs = Math.max(
      SHORTEST_QUOTA_MS,
      PATIENCE * (blockedMs - 1500),
      isShared ? Math.min(blockedMs, 1000) * 15 : 0,
    );
    const progress = Math.min(this.cycleCalls / calls, elapsedMs / cycleMs);
    return Math.max(measured, regained) * (START_AT + 0.1 * progress ** 3);
  }
}
