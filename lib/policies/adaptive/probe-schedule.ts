import type { ProbeSchedule } from '../../breaker/rules.js';
import type { CountedCall, Incident, Transition } from '../../breaker/state.js';
import { failureKindOf } from '../../classify/classify.js';
import { retryAfterOf } from '../../classify/retry-hints.js';

interface Owner {
  readonly hasWaiters: boolean;
  isWeak(call: CountedCall): boolean;
  follow(schedule: AdaptiveProbeSchedule): void;
}

export const LONGEST_WAIT = 60_000;
/** About one answer's time, so that callers in a tight loop cannot make every call a probe. */
const SHORTEST_WAIT = 20;
/** The end of an outage need not be seen sooner than this share of its length. */
const PRECISION = 0.02;
/**
 * Refused requests show by their number what an outage costs, but a waiting job asks only once, and
 * loses time instead. It goes on within this share of an outage's length after its end.
 */
const LATENESS_OF_JOB = 0.09;
/** In a young outage, probes that are closer together than this would gain a job nothing. */
const YOUNG_GAP_MS = 500;
/** Trouble that is back within this share of its length had never ended. */
const RELAPSE = 1 / 4;
/** A shorter pause between calls is ordinary traffic, and no reason to doubt an opening. */
const SHORTEST_EXPIRY = 10_000;

/**
 * When to probe during one outage, and when the probes have shown enough. A probe that fails is a
 * wasted call, and a late probe leaves good calls refused. Probes are spaced so that the sum of the
 * two stays least, and they overlap, so that one which hangs holds nothing up.
 */
export class AdaptiveProbeSchedule implements ProbeSchedule {
  readonly overlaps = true;
  closedAt = Infinity;
  /** Successful probes less failed ones, and never below zero. */
  private credit = 0;
  /** Probes less twice their successes: what they have lost, if those in flight fail. */
  private wasted = 0;
  /** What it would have wasted if other instances had not probed for it. A success shows that to be too much. */
  private spared = 0;
  private probedAt: number;
  private hurried = 0;
  /** Whether all of its failures may have been their callers' own, so that one success ends it. */
  private isWeak?: boolean = undefined;
  private notBefore = 0;
  /** When a call last failed. An outage that a person or the fleet declared needs no failure. */
  confirmedAt = Infinity;
  /** When the call that opened it was sent. The run of failures may go back to an earlier batch. */
  private seenSince?: number = undefined;
  private readonly startedAt: number;
  private readonly earlierCalls: number = 0;

  constructor(
    readonly incident: Incident,
    last: AdaptiveProbeSchedule | undefined,
    private readonly owner: Owner,
  ) {
    this.probedAt = incident.openedAt;
    this.startedAt = incident.startedAt;
    if (!last || last.closedAt === Infinity) return;
    if (incident.openedAt - last.closedAt >= RELAPSE * (last.closedAt - last.startedAt)) return;
    this.startedAt = last.startedAt;
    this.earlierCalls = last.calls;
    this.wasted = last.wasted;
  }

  /**
   * The time until the next probe. Over n calls, probes that are g calls apart waste n/g, and see
   * the end g/2 late. The sum stays least if g is twice what has been wasted so far.
   */
  untilNextProbe(now: number): number {
    const gap = this.gapAfter(this.wasted + this.spared, now);
    return Math.max(0, this.notBefore - now, this.hurried > 0 ? 0 : this.probedAt + gap - now);
  }

  /** By that rule, the probes wasted over n calls come to the root of n. */
  usualGap(now: number): number {
    return this.gapAfter(Math.sqrt(this.calls), now);
  }

  openFor(now: number): number {
    return Math.max(SHORTEST_WAIT, this.untilNextProbe(now));
  }

  sent(now: number): void {
    // Two runs of a cron job that both failed have not seen the time between them.
    if (this.isStale(now)) this.seenSince = now;
    this.probedAt = now;
    this.wasted++;
    this.hurried--;
  }

  /** Takes back a probe that said nothing. */
  ignored(): void {
    this.wasted--;
  }

  /** The probes that are still needed may go at once. Returns the credit. */
  succeeded(_: number, needed: number): number {
    this.wasted -= 2;
    this.spared = 0;
    this.credit = this.isWeak ? needed : this.credit + 1;
    this.hurried = needed - this.credit;
    return this.credit;
  }

  failed(call: CountedCall, now: number): void {
    this.hurried = 0;
    const isWeak = this.owner.isWeak(call);
    this.isWeak = isWeak && (this.isWeak ?? !call.permit.probe);
    const { background, probe } = call.permit;
    const opensIt = this.confirmedAt === Infinity && !probe;
    if (opensIt || !background) this.incident.sparesLiveCalls = background;
    if (!isWeak) this.credit = Math.max(0, this.credit - 1);
    this.seenSince ??= call.permit.issuedAt;
    this.confirmedAt = now;
    this.askedToWait(call, now);
  }

  /**
   * A 429's hint may be one tenant's, so it makes probes rare and never stops them. A 503's does not
   * even that, since gateways send a fixed one.
   */
  askedToWait({ error }: CountedCall, now: number): number {
    if (failureKindOf(error) !== 'throttled') return 0;
    const asked = Math.min(retryAfterOf(error), now - this.startedAt, LONGEST_WAIT);
    this.notBefore = Math.max(this.notBefore, now + asked);
    return asked;
  }

  /** An outage is unlikely to have gone on for longer again than it was seen to last. */
  isStale(now: number): boolean {
    const lastSeenAt = Math.max(this.confirmedAt, this.probedAt, this.notBefore);
    return (
      now - lastSeenAt >
      Math.max(SHORTEST_EXPIRY, this.confirmedAt - (this.seenSince ?? this.startedAt))
    );
  }

  changed({ from, to, trigger, byOperator, at }: Transition): void {
    this.owner.follow(this);
    if (to.state === 'closed') this.closedAt = at;
    if (to.state === 'open' && byOperator) this.confirmedAt = Infinity;
    if (to.state === 'half-open' && trigger === 'fleet') this.spared = 0;
    // Other instances probe in its place, which confirms the outage and widens the gap as its own would.
    const leftToOthers = from.state !== 'closed' && to.state === 'open' && trigger === 'fleet';
    if (!leftToOthers || byOperator) return;
    this.confirmedAt = Math.max(this.confirmedAt, at);
    this.spared = Math.max(0, Math.sqrt(this.calls) - this.wasted);
  }

  private gapAfter(wasted: number, now: number): number {
    const age = now - this.startedAt;
    const best = (2 * Math.max(1, wasted) * age) / Math.max(1, this.calls);
    const forJob = Math.max(Math.min(YOUNG_GAP_MS, age / 2), LATENESS_OF_JOB * age);
    const gap = this.owner.hasWaiters ? Math.min(best, forJob) : best;
    return Math.min(LONGEST_WAIT, Math.max(SHORTEST_WAIT, PRECISION * age, gap));
  }

  private get calls(): number {
    return this.earlierCalls + this.incident.calls;
  }
}
