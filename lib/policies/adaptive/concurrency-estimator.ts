// How many calls may be in flight, found much as TCP finds its congestion window. In slow start each
// success adds a slot, which doubles the limit in every round. Rejections cut it to the calls that
// were accepted. From there it grows slowly at first and then ever faster, so that few calls are
// wasted and new room is still soon found.
//
// A queue is seen as CoDel sees one: some calls are slow by themselves, but only a queue delays even
// the quickest call of a round. The limit then follows that delay by Little's law, as in TCP Vegas.
// A job loses nothing by waiting with us, so its queue at the dependency is kept short. Live calls
// are lost if we refuse them, so theirs may take up to half of the timeout.
import { Estimator } from './estimator.js';
import { Trial } from './load-effect.js';
import type { SentCall } from './sent-call.js';
import { NOISE_MS, RECENT_ANSWERS, type Traffic } from './traffic.js';

/** More would swamp a small server before its first answer, and fewer would cost a round each. */
export const INITIAL_LIMIT = 8;
/** One live call in ten rounds, since many instances may have to share a small server. */
const LEAST_LIMIT = 0.1;
/** A quick error may be anything, so a job first takes this share for chance. */
const USUAL_FAILURES = 0.15;

/**
 * `queue` is the share of the time up to the timeout that a queue may take. A job's is small, since
 * slow start sees a queue a round late. `deepestCut` is what one run of rejections may leave of the
 * limit, and `cycle` the successes that pay for each failure which a try for more may cost.
 */
const FOR_JOB = { queue: 0.2, deepestCut: 0.5, cycle: 30 };
const FOR_LIVE = { queue: 0.5, deepestCut: 0.85, cycle: 15 };

/** A job's queue is also too long once it takes this share of a call's time. Less would leave workers idle. */
const SHARE_OF_CALL = 2 / 3;
/**
 * Slow start pauses while answers take this many usual times. With less, a long tail would pause it.
 * Live calls would stand in the job's queue, so beside them it pauses sooner.
 */
const QUEUED = { alone: 4, besideLive: 2 };
/** The limit aims at this share of the queue that is allowed. */
const AIM = 0.75;
/** The most that one round may scale the limit by. More would make it swing. */
const STEP = { down: 0.5, up: 1.3 };
/** Added in each round, so that instances that share a queue drift to even shares. */
const FAIRNESS = 0.2;
/** Two rounds whose times are this close, as a logarithm, are alike. */
const ALIKE = 0.2;

/** The quickest answer of a round. It is kept for long, so it must not hold the call and its arguments. */
interface Answer {
  readonly load: number;
  readonly timeoutMs: number;
  readonly ms: number;
  readonly timedOut: boolean;
}

export class ConcurrencyEstimator extends Estimator {
  /** What the dependency did to lower the limit. Absent in slow start. */
  trigger?: 'lateness' | 'shedding' = undefined;
  piledUpAt = -Infinity;
  private size = INITIAL_LIMIT;
  private slowStartUntil = Infinity;
  /** Successes at the limit since it was last cut. */
  private streak = 0;
  /** The mean load of the latest successes. */
  private carried = 0;
  /** Calls up to this serial were sent before the last cut, and say nothing of the present limit. */
  private cutAfter = 0;
  /** A job that has turned live calls away does not grow until so many of those have been sent. */
  private givesWayUntil = 0;
  private timeoutsInARow = 0;
  /** The dependency's own time, as the quickest round has shown it. */
  private baseMs = Infinity;
  private round: { readonly after: number; answers: number; quickest?: Answer } = {
    after: 0,
    answers: 0,
  };
  private queueTrial?: Trial = undefined;

  constructor(traffic: Traffic) {
    super(traffic, USUAL_FAILURES);
  }

  get limit(): number {
    return this.size;
  }

  /** `traffic` still counts this call as in flight. */
  succeeded(call: SentCall, ms: number, keptFree: number): void {
    this.carried += (call.load - this.carried) / (this.carried ? RECENT_ANSWERS : 1);
    this.timeoutsInARow = 0;
    if (!this.confirmed && !this.traffic.hasJob) return;
    this.answered(call, ms, false);
    const isLate = ms - this.baseMs > this.allowedFor(call);
    if (isLate || call.serial <= this.cutAfter || this.trigger === 'lateness') return;
    this.grow(this.traffic.inFlight + keptFree);
  }

  /** A queue may grow too slowly to be seen as a pile-up, and then shows by the calls that it loses. */
  timedOut(call: SentCall, ms: number, now: number): void {
    const { traffic } = this;
    if (traffic.answeredAt < call.sentAt + ms / 2) this.timeoutsInARow++;
    const isLate = this.timeoutsInARow >= RECENT_ANSWERS || traffic.meanMs > traffic.lateMs(ms);
    // A batch is late too, but adds no more calls.
    const isFed = !call.background && traffic.live.sentAt > now - ms / 2;
    if (isLate && isFed && traffic.meanMs > 0) this.piledUp(traffic.inFlight / 2, now);
    this.answered(call, ms, true);
  }

  /** Takes the time of a success or of a timeout. */
  private answered(call: SentCall, ms: number, timedOut: boolean): void {
    const { round, confirmed } = this;
    if (call.serial <= round.after || (!confirmed && !this.traffic.hasJob)) return;
    const { quickest } = round;
    if (!quickest || (!timedOut && (quickest.timedOut || ms < quickest.ms)))
      round.quickest = { load: call.load, timeoutMs: call.timeoutMs, ms, timedOut };
    // Under a small limit, a full round would come too late for live calls.
    const needed = Math.min(RECENT_ANSWERS, confirmed ? Math.max(2, this.size) : Infinity);
    if (++round.answers < needed) return;
    this.round = { after: this.traffic.sent, answers: 0 };
    this.follow(round.quickest!);
  }

  rejected(call: SentCall, now: number): void {
    // A call from before the cut has turned out not to be among those that were accepted.
    const isStale = call.background && call.serial <= this.cutAfter && this.trigger === 'shedding';
    if (isStale) this.fallTo(this.traffic.inFlight, this.slowStartUntil);
    const failsAgainAlone = call.background && call.load === 1 && call.attempt.number > 1;
    this.weigh(call, failsAgainAlone ? 'saysNothing' : 'plain', now);
  }

  /** Live calls pile up, and the dependency has shown that it clears `limit` of them in good time. */
  piledUp(limit: number, now: number): void {
    if (this.confirmed) return;
    this.confirm(now);
    this.restore(Math.max(1, limit));
    this.trigger = 'lateness';
    this.piledUpAt = now;
    this.baseMs = this.traffic.usualMs;
    this.round = { after: this.traffic.sent, answers: 0 };
  }

  /** Whether a leap in time is the dependency's own. The first answer after a pile-up then ends its limit. */
  takesLeap(): boolean {
    if (this.confirmed && this.traffic.answeredAt < this.piledUpAt) this.release();
    return !this.confirmed;
  }

  /** After an outage or a pause, the dependency may be cold, so a job goes on from half of what worked. */
  restart(atLeast = 2): void {
    if (this.confirmed) return;
    this.restore(Math.max(atLeast, Math.min(INITIAL_LIMIT, this.carried), this.carried / 2));
  }

  protected override release(): void {
    super.release();
    this.restart(INITIAL_LIMIT);
  }

  /** The limit before a trial may be one that slow start overshot to, so it is regained step by step. */
  protected override giveUp(trial: Trial): void {
    trial.before = Math.min(trial.before, Math.max(INITIAL_LIMIT, 2 * this.size));
    super.giveUp(trial);
  }

  /** A limit of one call cannot be halved, and counts as having been. */
  protected get level(): number {
    return this.size < 2 ? 0 : this.size;
  }

  protected get roundMs(): number {
    return this.traffic.usualMs;
  }

  protected cut(share: number, forLiveCalls: boolean): void {
    const { confirmed, carried, traffic } = this;
    // The first cut for live calls owes nothing to what a job once found.
    if (share === 0) this.size = Infinity;
    if (forLiveCalls) this.givesWayUntil = traffic.live.sent + FOR_JOB.cycle * this.failuresNeeded;
    const { deepestCut } = confirmed || forLiveCalls ? FOR_LIVE : FOR_JOB;
    const served = this.size * Math.max(deepestCut, 1 - share);
    // What is still in flight has been accepted, and nothing more would be.
    const accepted = confirmed ? Math.max(traffic.inFlight, carried) : traffic.inFlight;
    this.trigger = 'shedding';
    this.streak = 0;
    this.cutAfter = traffic.sent;
    this.fallTo(Math.min(accepted, served), Math.floor(Math.min(served, carried)));
  }

  protected restore(limit: number): void {
    this.size = limit;
    this.slowStartUntil = Infinity;
    this.trigger = this.queueTrial = undefined;
  }

  private get terms(): typeof FOR_JOB {
    return this.confirmed ? FOR_LIVE : FOR_JOB;
  }

  /** The fault may pass, so a job soon regains what it carried. After a collapse it searches anew. */
  private fallTo(size: number, carried: number): void {
    this.size = Math.max(1, Math.min(this.size, size));
    const hasCollapsed = this.carried >= INITIAL_LIMIT && this.size < this.carried / 2;
    this.slowStartUntil = hasCollapsed ? Infinity : carried;
  }

  /** A limit that is not being used has not been shown to be safe, and stays as it is. */
  private grow(used: number): void {
    const { size, confirmed, traffic } = this;
    if (size < this.slowStartUntil && !confirmed) {
      // A round shows a queue too late for a limit that doubles meanwhile.
      const times = traffic.hasLiveCalls ? QUEUED.besideLive : QUEUED.alone;
      const isQueued = traffic.meanMs > NOISE_MS + times * traffic.usualMs;
      if (2 * used >= size && !isQueued) this.size++;
      return;
    }
    const givesWay = traffic.hasLiveCalls && traffic.live.sent < this.givesWayUntil;
    if (givesWay || used + 1 <= size * (confirmed ? 0.8 : 1)) return;
    const cycle = this.terms.cycle * this.failuresNeeded;
    const cycles = ++this.streak / Math.max(cycle, 4 * size);
    this.size += Math.min(1, (0.7 + cycles ** 3) / cycle);
  }

  /** Where the usual time is close to the timeout, the rest would be lost in the noise. */
  private allowedFor({ timeoutMs }: SentCall | Answer): number {
    const { traffic, baseMs } = this;
    const untilMs = this.confirmed ? traffic.patience(timeoutMs) : traffic.timeout(timeoutMs);
    return Math.max(baseMs / 4, this.terms.queue * (untilMs - baseMs));
  }

  private follow(round: Answer): void {
    const { confirmed, traffic, size } = this;
    const { ms, load } = round;
    const baseMs = (this.baseMs = Math.min(this.baseMs, round.timedOut ? Infinity : ms));
    const byCall = Math.max(NOISE_MS, SHARE_OF_CALL * Math.max(traffic.meanMs, ms));
    const allowedMs = Math.min(confirmed ? Infinity : byCall, this.allowedFor(round));
    const isQueued = (round.timedOut || ms - baseMs > allowedMs) && (confirmed || load > 1);
    if (this.isSlowAtAnyLoad(round, isQueued)) {
      this.baseMs = ms;
      traffic.startOver(Math.max(ms, traffic.meanMs));
      return this.giveUp(this.queueTrial!);
    }
    if (!isQueued && this.trigger !== 'lateness') return;
    // By Little's law, a saturated dependency's answer time is in proportion to its load.
    const room = round.timedOut ? 0 : (baseMs + AIM * allowedMs) / ms;
    const used = Math.min(size, load + 1);
    if (room >= 1 && 2 * used < size) return;
    const scaled =
      room < 1
        ? used * Math.max(STEP.down, room)
        : Math.max(size, Math.min(STEP.up * size, room * used));
    this.size = Math.max(confirmed ? LEAST_LIMIT : 1, scaled + FAIRNESS);
    this.trigger = 'lateness';
  }

  private isSlowAtAnyLoad({ ms, load, timedOut }: Answer, isQueued: boolean): boolean {
    const first = this.queueTrial?.first;
    const isAlike = first && Math.abs(Math.log(ms / first.trouble)) <= ALIKE;
    // Once live calls are answered in time, the limit is doing its work.
    const goesOn = isAlike && (isQueued || !this.confirmed);
    if (!goesOn) this.queueTrial = isQueued ? new Trial(this.size) : undefined;
    const reading = { level: load, trouble: ms, successes: Infinity };
    return !timedOut && this.queueTrial?.showsNoEffect(reading, this.size) === true;
  }
}
