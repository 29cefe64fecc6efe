import { Observation, Trial } from './load-effect.js';
import { Rejections } from './rejections.js';
import type { SentCall, Traffic } from './traffic.js';

/** Failures after a cut, beyond the usual share, that put the limit on trial. Fewer are its own tries for more. */
const TOLERATED = 0.1;
/** A limit lets go of live calls when it has refused none for this long, and for this many rounds. */
const CALM_MS = 5000;
const CALM_ROUNDS = 20;
/** At a very low rate, that many rounds could take hours. */
const LONGEST_CALM_MS = 300_000;

/**
 * Watches answers, and says what the dependency can take. It admits nothing. This part decides
 * whether rejections are a reason to cut the limit, and a subclass says to what.
 *
 * Calls that can wait always keep to the limit, as they lose only time if it is wrong. Live calls
 * keep to it once it is `confirmed`, which takes evidence that sending less helps.
 */
export abstract class Estimator {
  confirmed = false;
  protected observation?: Observation = undefined;
  private trial?: Trial = undefined;
  /** Apart, since a few live calls among a job's may be all that fails. */
  private readonly ofJob: Rejections;
  private ofLive: Rejections;
  private neededAt = 0;

  /** `usualShare` is a first guess at the share of a job's calls that fail at any load. */
  constructor(
    protected readonly traffic: Traffic,
    usualShare: number,
  ) {
    this.ofJob = new Rejections(usualShare, traffic.job.sent);
    this.ofLive = new Rejections(0, traffic.live.sent);
  }

  abstract get limit(): number;
  /** The load that a trial goes by. */
  protected abstract get level(): number;
  /** The time of one call at the limit. */
  protected abstract get roundMs(): number;
  /** Lowers the limit, as `share` of the calls since the last cut have been rejected. */
  protected abstract cut(share: number, now: number): void;
  /** Takes back cuts that were of no use. */
  protected abstract restore(limit: number): void;

  /** What a try for more may cost. */
  protected get failuresNeeded(): number {
    return (this.traffic.hasLiveCalls ? this.ofLive : this.ofJob).failuresNeeded;
  }

  sent(call: SentCall): void {
    this.observation?.sent(call);
    if (this.observation?.isOver) this.observation = undefined;
  }

  /** The limit refuses live calls until this time. */
  needed(until: number): void {
    this.neededAt = until;
  }

  /** Lets go of live calls if they no longer need a limit. */
  review(now: number): void {
    const calmMs = Math.min(LONGEST_CALM_MS, Math.max(CALM_MS, CALM_ROUNDS * this.roundMs || 0));
    if (this.confirmed && now > this.neededAt + calmMs) this.release();
  }

  release(): void {
    this.confirmed = false;
  }

  /** Without `mayCut`, the rejection is only counted. */
  protected weigh(call: SentCall, mayCut: boolean, now: number): void {
    const { traffic, ofJob } = this;
    const isBystander = !call.background && !this.confirmed;
    if (isBystander && (this.observation ??= new Observation()).rejected(call)) {
      this.confirm(now);
      return this.cut(0, now);
    }
    if (isBystander && !traffic.hasJob) return;
    const rejections = call.background ? ofJob : this.ofLive;
    if (!rejections.failed(call.position, isBystander ? ofJob.usualShare : 0) || !mayCut) return;
    const { share, successes } = rejections.takeRise(traffic.flowOf(call).sent);
    // A live call may always fail, while the job beside it shows that the dependency is there.
    const reading = {
      level: this.level,
      trouble: share,
      successes: isBystander ? Infinity : successes,
    };
    if (!this.trial || share < rejections.usualShare + TOLERATED) {
      this.trial = new Trial(this.limit);
    } else if (this.trial.showsNoEffect(reading)) {
      rejections.expect(share);
      return this.giveUp(this.trial);
    }
    this.cut(share, now);
  }

  protected confirm(now: number): void {
    this.confirmed = true;
    this.neededAt = now;
    this.observation = this.trial = undefined;
    this.ofLive = new Rejections(0, this.traffic.live.sent);
  }

  protected giveUp({ before }: Trial): void {
    this.trial = undefined;
    this.confirmed = false;
    this.restore(before);
  }
}
