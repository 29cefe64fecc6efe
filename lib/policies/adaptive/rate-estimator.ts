// How many calls a second a dependency takes that answers 429. Its quota is spent each time that
// 429s begin, so the calls that were accepted in one such cycle are what it allows, much as TCP
// Westwood measures a link. The rate goes on just below that, and rises until the next 429s, slowly
// at first and then steeply.
//
// 429s may go on for long, until a window ends or as a lock-out, and the two look alike. The quota
// is then at least what was accepted over the whole time, and at most the pace that spent it. The
// search goes on from between the two, and if such a block has come twice, it is slow to risk a third.
import { Estimator } from './estimator.js';
import { LONGEST_WAIT } from './probe-schedule.js';
import { TokenBucket } from './token-bucket.js';
import type { SentCall } from './sent-call.js';
import { IDLE_MS, type Traffic } from './traffic.js';

/** A 429 says what is wrong, so a job takes only a few for chance. */
const USUAL_429S = 0.02;
/** Providers count over a second or more, so what they took at once may be a second's worth. */
const SECOND = 1000;
/** The accepted calls over which the rate is averaged. */
const MEMORY = 100;
/** Fewer accepted calls measure nothing. */
const LEAST_ACCEPTED = 3;
/** A rate that was measured over no more calls than this may be far too low, and is left behind soon. */
const FEW_CALLS = 8;
/** A cycle with this share of 429s shows a quota that has shrunk, so the past is forgotten. */
const SHRUNK = { job: 0.1, live: 0.25 };
/** A cycle starts at this share of the measured rate. */
const START_AT = 0.95;
/** A pace that has spent the quota is regained only up to this share. */
const BELOW = 0.7;
/** A try for more waits this many times as long as it may block calls. With less, lock-outs would recur. */
const PATIENCE = 8;
/** Beside live calls even a short block turns some away, so a try waits this many times as long. */
const SHARED_PATIENCE = 15;
/** A shorter block costs too little to be patient for, and may be no more than a window of a second. */
const CHEAP_BLOCK_MS = 1500;
/** Live calls are lost while a rate is too low, so their try for more comes no later than this. */
const LONGEST_LIVE_CYCLE_MS = 20_000;

/**
 * `cycle` is the calls that pay for a try for more, `spare` the calls' worth of quota that a pause
 * after 429s leaves, and `burstMs` the unused time that is kept. Beside a job, a try turns live calls
 * away, so only those count towards a cycle. Live calls come unevenly, and need a larger burst.
 * The rate rises with a cycle's progress to this `power`, and keeps at least `reach` of what it got to.
 */
const TERMS = {
  job: { power: 2, reach: 0.85, cycle: 50, spare: 1.5, burstMs: 200, leastBurst: 2 },
  shared: { power: 2, reach: 0.65, cycle: 40, spare: 5, burstMs: 200, leastBurst: 2 },
  live: { power: 3, reach: 0.65, cycle: 30, spare: 1.5, burstMs: 500, leastBurst: 3 },
};

/** The calls from one cut to the next. */
class Cycle {
  /** Those in flight are presumed to be. */
  accepted = 0;
  hasSucceeded = false;
  /** When its first accepted call was sent. */
  startedAt: number;
  /** The calls that pay for a try for more. A rate that is not being used has not been shown to be safe. */
  calls = 0;
  usedMs = 0;

  /** `after` is the serial of the last call before it. */
  constructor(
    readonly after: number,
    readonly cutAt: number,
  ) {
    this.startedAt = cutAt;
  }

  /** How long nothing was accepted. */
  get blockedMs(): number {
    return this.startedAt - this.cutAt;
  }
}

/** What the past cycles have shown. */
interface Measure {
  /** Sums, in which older cycles count for less. */
  accepted: number;
  sendingMs: number;
  blockedMs: number;
  /** Of the last cycle, unless that was the first. */
  readonly last?: { readonly calls: number; readonly blockedMs: number };
}

export class RateEstimator extends Estimator {
  private readonly bucket = new TokenBucket();
  private cycle: Cycle;
  /** Absent while there is no limit. */
  private past?: Measure = undefined;
  /** The mean time between the latest calls. */
  private gapMs = 0;

  constructor(traffic: Traffic) {
    super(traffic, USUAL_429S);
    this.cycle = new Cycle(traffic.sent, traffic.sentAt);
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
    this.gapMs += (gapMs - this.gapMs) / FEW_CALLS;
    if (!this.past && gapMs > IDLE_MS) this.cycle.accepted = 0;
    if (this.cycle.accepted++ === 0) this.cycle.startedAt = now;
    const isInUse = this.roomIn(true, now) > 0;
    if (isInUse) this.cycle.usedMs += Math.min(gapMs, 2 * this.roundMs);
    if (isInUse && !(call.background && this.terms === TERMS.shared)) this.cycle.calls++;
    this.bucket.take();
  }

  succeeded({ serial }: SentCall): void {
    if (serial > this.cycle.after) this.cycle.hasSucceeded = true;
  }

  rejected(call: SentCall, now: number): void {
    const { cycle, past } = this;
    if (past && call.serial <= cycle.after) {
      past.accepted = Math.max(1, past.accepted - 1);
      return;
    }
    // Live calls may have gone on for days, so their count starts at the first 429.
    const isFirst = !past && !this.observation && !this.traffic.hasJob;
    cycle.accepted = isFirst ? 0 : Math.max(0, cycle.accepted - 1);
    const isBlocked = past && (!cycle.hasSucceeded || cycle.accepted < LEAST_ACCEPTED);
    // At the end of a cycle, a 429 is what the rising rate was looking for.
    const isExpected = past && !this.isNoisy;
    this.weigh(call, isBlocked ? 'saysNothing' : isExpected ? 'expected' : 'plain', now);
    if (!isBlocked || this.bucket.isPaused(now)) return;
    this.pause(Math.max(this.roundMs, (now - cycle.cutAt) / (2 + 2 * cycle.accepted)), now);
  }

  protected override release(): void {
    super.release();
    this.restore(Infinity);
  }

  restore(limit: number): void {
    this.past = limit < Infinity ? { ...measureOf(limit), last: this.past?.last } : undefined;
    this.cycle = new Cycle(this.traffic.sent, this.traffic.sentAt);
  }

  /** What gets through. A quota lets the same through however much is sent. */
  protected get level(): number {
    return this.cycle.accepted / (this.traffic.sentAt + 1 - this.cycle.cutAt);
  }

  protected get roundMs(): number {
    return 1 / this.bounds().measured;
  }

  protected cut(share: number, _: boolean, now: number): void {
    const { past, cycle } = this;
    const accepted = Math.max(1, cycle.accepted);
    const sendingMs = Math.max(past || this.confirmed ? 1 : SECOND, now - cycle.startedAt);
    let next: Measure = { accepted, sendingMs, blockedMs: 0 };
    // The first cycle may have spent a burst that does not come again.
    if (past?.last && share <= (this.confirmed ? SHRUNK.live : SHRUNK.job)) {
      const kept = Math.exp(-accepted / MEMORY);
      next.accepted += kept * past.accepted;
      next.sendingMs += kept * past.sendingMs;
      next.blockedMs = kept * (past.blockedMs + cycle.blockedMs);
    }
    // Where it had to speed up a lot, the mean of the cycle is well below the quota.
    const reached = past ? this.terms.reach * Math.min(this.rateAt(now), 1 / this.gapMs) : 0;
    if (reached > next.accepted / next.sendingMs) next = measureOf(reached);
    this.past = { ...next, last: past && { calls: cycle.calls, blockedMs: cycle.blockedMs } };
    this.cycle = new Cycle(this.traffic.sent, now);
    this.pause(this.terms.spare * this.roundMs, now);
  }

  private get terms(): (typeof TERMS)['job'] {
    if (this.confirmed) return TERMS.live;
    return this.traffic.hasLiveCalls ? TERMS.shared : TERMS.job;
  }

  private pause(ms: number, now: number): void {
    this.bucket.pauseUntil(now + Math.min(LONGEST_WAIT, ms));
  }

  /** The pace that spent the quota, and the geometric mean of that and the rate over the whole time. */
  private bounds(): { pace: number; measured: number } {
    const { accepted = Infinity, sendingMs = 1, blockedMs = 0 } = this.past ?? {};
    const wholeMs = sendingMs + blockedMs + this.cycle.blockedMs;
    const pace = accepted / Math.max(sendingMs, Math.min(wholeMs, SECOND));
    return { pace, measured: Math.max(1 / LONGEST_WAIT, Math.sqrt((pace * accepted) / wholeMs)) };
  }

  private rateAt(now: number): number {
    const { past, cycle, terms } = this;
    if (!past) return Infinity;
    const { pace, measured } = this.bounds();
    const elapsedMs = cycle.accepted > 0 ? Math.max(0, now - cycle.startedAt) : 0;
    const recurringMs = Math.min(cycle.blockedMs, past.last?.blockedMs ?? 0);
    const regained = measured * (1 + elapsedMs / Math.max(SECOND, recurringMs));
    const isShared = terms === TERMS.shared;
    const measuredCalls = isShared
      ? (past.last?.calls ?? 0)
      : Math.max(past.accepted, measured * SECOND);
    const patientMs = Math.max(
      SECOND,
      cycle.blockedMs / 2,
      isShared ? SHARED_PATIENCE * Math.min(cycle.blockedMs, SECOND) : 0,
      PATIENCE * (recurringMs - CHEAP_BLOCK_MS),
    );
    const cycleMs = Math.min(patientMs, this.confirmed ? LONGEST_LIVE_CYCLE_MS : Infinity);
    const calls = Math.min(terms.cycle, (past.last ? FEW_CALLS : 1) + measuredCalls);
    const progress = Math.min(cycle.calls / calls, cycle.usedMs / cycleMs);
    const base = Math.max(measured, Math.min(BELOW * pace, regained));
    return base * (START_AT + 0.1 * progress ** terms.power);
  }
}

/** As if a few calls had been accepted at this rate. */
function measureOf(rate: number): Measure {
  const sendingMs = Math.max(2 * SECOND, FEW_CALLS / rate);
  return { accepted: rate * sendingMs, sendingMs, blockedMs: 0 };
}
