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
import { NOISE_MS, RECENT_ANSWERS, type SentCall, type Traffic } from './traffic.js';

/** More would swamp a small server before its first answer, and fewer would cost a round each. */
export const INITIAL_LIMIT = 8;
/** One live call in ten rounds, since many instances may have to share a small server. */
const LEAST_LIMIT = 0.1;
/** A quick error may be anything, so a job first takes so many for chance. */
const USUAL_FAILURES = 0.15;
/** An item that fails this often is more likely at fault than the load is. */
const OWN_FAULT_AFTER = 3;

/**
 * `queue` is the share of the time up to the timeout that a queue may take. A job's is small, since
 * slow start sees a queue a round late. `deepestCut` is what one run of rejections may leave of the
 * limit, and `cycle` the successes that pay for each failure which a try for more may cost.
 */
const FOR_JOB = { queue: 0.2, deepestCut: 0.5, cycle: 30 };
const FOR_LIVE = { queue: 0.5, deepestCut: 0.85, cycle: 15 };

/** A job's queue is also too long once it takes this share of a call's time. Less would leave workers idle. */
const SHARE_OF_CALL = 2 / 3;
/** The limit aims at this share of the queue that is allowed. */
const AIM = 0.75;
/** The most that one round may scale the limit by. More would make it swing. */
const STEP = { down: 0.5, up: 1.3 };
/** Added in each round, so that instances that share a queue drift to even shares. */
const FAIRNESS = 0.2;
/** Two rounds whose times are this close, as a logarithm, are alike. */
const ALIKE = 0.2;

/** The quickest answer of a round. */
interface Answer {
  readonly ms: number;
  readonly load: number;
  readonly timedOut: boolean;
}

export class ConcurrencyEstimator extends Estimator {
  /** What the dependency did to lower the limit. Absent in slow start. */
  trigger?: 'lateness' | 'shedding' = undefined;
  private size = INITIAL_LIMIT;
  private slowStartUntil = Infinity;
  /** Successes at the limit since it was last cut. */
  private streak = 0;
  /** The mean load of the latest successes. */
  private carried = 0;
  /** Calls up to this serial were sent before the last cut, and say nothing of the present limit. */
  private cutAfter = 0;
  /** The dependency's own time, as the quickest round has shown it. */
  private baseMs = Infinity;
  private roundAfter = 0;
  private answers = 0;
  private quickest?: Answer = undefined;
  private queueTrial?: Trial = undefined;

  constructor(traffic: Traffic) {
    super(traffic, USUAL_FAILURES);
  }

  get limit(): number {
    return this.size;
  }

  /** `used` counts the calls in flight, with this one, and the slots that are kept free. */
  succeeded(call: SentCall, ms: number, timeoutMs: number, used: number): void {
    this.carried += (call.load - this.carried) / (this.carried ? RECENT_ANSWERS : 1);
    if (!this.confirmed && !this.traffic.hasJob) return;
    this.answered(call, ms, timeoutMs, false);
    if (call.serial <= this.cutAfter || this.trigger === 'lateness') return;
    if (!(ms - this.baseMs > this.allowedBy(timeoutMs))) this.grow(call, used);
  }

  /** Takes the time of a success or of a timeout. */
  answered({ serial, load }: SentCall, ms: number, timeoutMs: number, timedOut: boolean): void {
    if (serial <= this.roundAfter) return;
    if (!this.quickest || ms < this.quickest.ms) this.quickest = { ms, load, timedOut };
    // Under a small limit, a full round would come too late for live calls.
    const isOver = ++this.answers >= (this.confirmed ? Math.max(2, this.size) : Infinity);
    if (!isOver && this.answers < RECENT_ANSWERS) return;
    const { quickest } = this;
    this.startRound();
    this.follow(quickest, timeoutMs);
  }

  rejected(call: SentCall, now: number): void {
    // A call from before the cut has turned out not to be among those that were accepted.
    const isStale = call.background && call.serial <= this.cutAfter && this.trigger === 'shedding';
    if (isStale) this.fallTo(this.traffic.inFlight, this.slowStartUntil);
    this.weigh(call, call.attemptNumber < OWN_FAULT_AFTER, now);
  }

  /** Live calls pile up, and the dependency has shown that it clears `limit` of them in good time. */
  piledUp(limit: number, now: number): void {
    this.confirm(now);
    this.size = limit;
    this.noteCut('lateness');
    this.baseMs = this.traffic.usualMs;
    this.queueTrial = undefined;
    this.startRound();
  }

  /** After an outage or a pause, the dependency may be cold, so a job goes on from half of what worked. */
  restart(atLeast: number): void {
    if (this.confirmed) return;
    this.restore(Math.max(atLeast, Math.min(INITIAL_LIMIT, this.carried), this.carried / 2));
  }

  override release(): void {
    super.release();
    this.restart(INITIAL_LIMIT);
  }

  /** A limit of one call cannot be halved, and counts as having been. */
  protected get level(): number {
    return this.size < 2 ? 0 : this.size;
  }

  protected get roundMs(): number {
    return this.traffic.meanMs;
  }

  protected cut(share: number): void {
    const { confirmed, carried, traffic } = this;
    if (share === 0) this.size = Infinity;
    const served = this.size * Math.max(this.terms.deepestCut, 1 - share);
    // What is still in flight has been accepted, and nothing more would be.
    const accepted = confirmed ? Math.max(traffic.inFlight, carried) : traffic.inFlight;
    this.noteCut('shedding');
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

  /** The fault may pass, so the limit soon regains `regains`. After a collapse it searches anew. */
  private fallTo(size: number, regains: number): void {
    this.size = Math.max(1, Math.min(this.size, size));
    const collapsed = this.carried >= INITIAL_LIMIT && this.size < this.carried / 2;
    this.slowStartUntil = this.confirmed ? 0 : collapsed ? Infinity : regains;
  }

  private noteCut(trigger: 'lateness' | 'shedding'): void {
    this.trigger = trigger;
    this.streak = 0;
    this.cutAfter = this.traffic.sent;
  }

  /** A limit that is not being used has not been shown to be safe, and stays as it is. */
  private grow({ background }: SentCall, used: number): void {
    const { size, confirmed } = this;
    if (size < this.slowStartUntil) {
      if (2 * used >= size) this.size++;
      return;
    }
    // Beside a job, it is live calls that a try for more turns away, so their successes pay for it.
    if (used + 1 <= size * (confirmed ? 0.8 : 1) || (background && this.traffic.hasLiveCalls))
      return;
    const cycle = this.terms.cycle * this.failuresNeeded;
    const cycles = ++this.streak / Math.max(cycle, 4 * size);
    this.size += Math.min(1, (0.7 + cycles ** 3) / cycle);
  }

  private startRound(): void {
    this.roundAfter = this.traffic.sent;
    this.answers = 0;
    this.quickest = undefined;
  }

  /** Where the usual time is close to the timeout, the rest would be lost in the noise. */
  private allowedBy(timeoutMs: number): number {
    return Math.max(this.baseMs / 4, this.terms.queue * (timeoutMs - this.baseMs));
  }

  private follow(round: Answer, timeoutMs: number): void {
    const { confirmed, traffic, size } = this;
    const { ms, load } = round;
    const baseMs = (this.baseMs = Math.min(this.baseMs, round.timedOut ? Infinity : ms));
    const byCall = Math.max(NOISE_MS, SHARE_OF_CALL * Math.max(traffic.meanMs, ms));
    const allowedMs = Math.min(confirmed ? Infinity : byCall, this.allowedBy(timeoutMs));
    const isQueued = ms - baseMs > allowedMs && (confirmed || load > 1);
    if (this.isSlowAtAnyLoad(round, isQueued)) {
      this.baseMs = ms;
      traffic.startOver(Math.max(ms, traffic.meanMs));
      return this.giveUp(this.queueTrial!);
    }
    if (!isQueued && this.trigger !== 'lateness') return;
    // By Little's law, a saturated dependency's answer time is in proportion to its load.
    const room = (baseMs + AIM * allowedMs) / ms;
    const used = Math.min(size, load + 1);
    if (room >= 1 && 2 * used < size) return;
    const scaled = room < 1 ? used * Math.max(STEP.down, room) : size * Math.min(STEP.up, room);
    this.size = Math.max(confirmed ? LEAST_LIMIT : 1, scaled + FAIRNESS);
    this.trigger = 'lateness';
  }

  private isSlowAtAnyLoad({ ms, load, timedOut }: Answer, isQueued: boolean): boolean {
    const first = this.queueTrial?.first;
    const level = Math.min(load, this.size);
    // Once live calls are answered in time, the limit is doing its work.
    const goesOn =
      first &&
      level <= first.level &&
      Math.abs(Math.log(ms / first.trouble)) <= ALIKE &&
      (isQueued || !this.confirmed);
    if (!goesOn) this.queueTrial = isQueued ? new Trial(this.size) : undefined;
    return (
      !timedOut && !!this.queueTrial?.showsNoEffect({ level, trouble: ms, successes: Infinity })
    );
  }
}
