import { Observation, Trial } from './load-effect.js';
import { Rejections } from './rejections.js';
import type { SentCall } from './sent-call.js';
import type { Traffic } from './traffic.js';

/** A limit lets go of live calls when it has refused none for this long, and for this many rounds. */
const CALM_MS = 5000;
const CALM_ROUNDS = 20;
/** At a very low rate, that many rounds could take hours. */
const LONGEST_CALM_MS = 300_000;
/** If rejections rise within so many successes of a limit's lifting, it was of use after all. */
const PROBATION = 20;

/**
 * Watches answers, and says what the dependency can take. It admits nothing. This part decides
 * whether rejections are a reason to cut the limit, and a subclass says to what.
 *
 * Calls that can wait always keep to the limit, as they lose only time if it is wrong. Live calls
 * keep to it once it is `confirmed`, which takes evidence that sending less helps.
 */
export abstract class Estimator {
  confirmed = false;
  /** Whether a limit has been of no use, since the dependency rejects calls at any load. */
  protected isNoisy = false;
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
  protected abstract cut(share: number, forLiveCalls: boolean, now: number): void;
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
    if (!this.confirmed) return;
    const calmMs = Math.min(LONGEST_CALM_MS, Math.max(CALM_MS, CALM_ROUNDS * this.roundMs || 0));
    if (now > this.neededAt + calmMs) this.release();
  }

  protected release(): void {
    this.confirmed = false;
  }

  /**
   * Takes a rejection. One that is `expected` needs less evidence, and one that `saysNothing` about
   * the present limit is only counted.
   */
  protected weigh(call: SentCall, as: 'expected' | 'plain' | 'saysNothing', now: number): void {
    const { traffic, ofJob } = this;
    const isUnlimited = !call.background && !this.confirmed;
    if (isUnlimited && (this.observation ??= new Observation()).followsLoad(call)) {
      this.confirm(now);
      return this.cut(0, false, now);
    }
    if (isUnlimited && !traffic.hasJob) return;
    const rejections = call.background ? ofJob : this.ofLive;
    const hasRisen = rejections.failed(
      call.position,
      isUnlimited ? ofJob.usualShare : 0,
      as === 'expected',
    );
    if (!hasRisen || as === 'saysNothing') return;
    const rise = rejections.takeRise(call.flow.sent);
    if (this.isNoisy && !this.trial && rise.successes < PROBATION) {
      this.isNoisy = false;
      rejections.expect(0);
    }
    // A live call may always fail, while the job beside it shows that the dependency is there.
    const successes = isUnlimited ? Infinity : rise.successes;
    if (
      this.trial?.showsNoEffect({ level: this.level, trouble: rise.share, successes }, this.limit)
    ) {
      this.isNoisy = true;
      rejections.expect(rise.share);
      return this.giveUp(this.trial);
    }
    this.trial ??= new Trial(this.limit);
    this.cut(rise.share, isUnlimited, now);
  }

  protected confirm(now: number): void {
    this.confirmed = true;
    this.neededAt = now;
    this.observation = undefined;
    this.trial = new Trial(Infinity, true);
    this.ofLive = new Rejections(0, this.traffic.live.sent);
  }

  protected giveUp({ before }: Trial): void {
    this.trial = undefined;
    if (this.confirmed) this.release();
    else this.restore(before);
  }
}
