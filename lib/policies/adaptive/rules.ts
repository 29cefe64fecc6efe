import type { Counts } from '../../breaker/counts.js';
import {
  type BreakerRules,
  CLASSIC_RULES,
  failuresInARow,
  type ProbeSchedule,
} from '../../breaker/rules.js';
import type { Cause, CountedCall, Incident, Transition } from '../../breaker/state.js';
import { failureKindOf } from '../../classify/classify.js';
import type { CoreSettings } from '../../options/core.js';
import { FailureRun } from './failure-run.js';
import { FailureScore, LEAST_TO_OPEN } from './failure-score.js';
import type { Limits } from './limits.js';
import { AdaptiveProbeSchedule } from './probe-schedule.js';
import type { Traffic } from './traffic.js';

/** Under a limit that has been working, a queue may take this many timeouts to drain. */
const DRAINS_IN = 2;

export const namesRule = (settings: CoreSettings): boolean =>
  Boolean(settings.failureThreshold || settings.failureRateThreshold);

/** What the rules need to know of the limiter. */
interface Load {
  readonly traffic: Traffic;
  readonly limits?: Limits;
}

/** When an adaptive circuit opens and probes. A rule or a wait that the user names comes first. */
export class AdaptiveRules implements BreakerRules {
  readonly sparesNestedCalls = true;
  /** Whether it has opened because calls were not answered, so that any answer ends the outage. */
  isHung = false;
  /** Made at the first failure, so that a healthy key stays small. */
  private score?: FailureScore = undefined;
  private run?: FailureRun = undefined;
  /** Of the present outage, or else of the last. */
  private schedule?: AdaptiveProbeSchedule = undefined;

  constructor(private readonly load: Load) {}

  get hasWaiters(): boolean {
    return this.load.limits?.job?.isAtWork(performance.now()) === true;
  }

  tripCause(call: CountedCall, counts: Counts, settings: CoreSettings): Cause | undefined {
    const named = CLASSIC_RULES.tripCause(call, counts, settings);
    if (named || namesRule(settings)) return named;
    if (call.failed) return this.causeAfterFailure(call, counts);
    this.score?.record(false);
    this.run?.succeeded();
    return undefined;
  }

  probeSchedule(incident: Incident, settings: CoreSettings): ProbeSchedule {
    if (settings.openDuration !== 'auto') return CLASSIC_RULES.probeSchedule(incident, settings);
    if (this.schedule?.incident === incident) return this.schedule;
    return new AdaptiveProbeSchedule(incident, this.schedule, this);
  }

  /** Whether a failure may be one caller's own, or may only mean that we send too much. */
  isWeak({ error, permit }: CountedCall): boolean {
    const { traffic, limits } = this.load;
    const kind = failureKindOf(error);
    if (kind === 'unknown' || kind === 'throttled') return true;
    if (kind === 'failure' && permit.background) return traffic.inFlight > 0;
    if (kind === 'failure')
      return limits?.slots.confirmed === true && limits.slots.trigger === 'shedding';
    // A timeout, in a queue that is being limited and still answers.
    if (permit.background) return traffic.answeredAt > (permit.issuedAt + performance.now()) / 2;
    if (!limits?.slots.confirmed) return false;
    const graceMs =
      traffic.answeredAt > limits.slots.piledUpAt
        ? DRAINS_IN * (performance.now() - permit.issuedAt)
        : 0;
    return traffic.answeredAt > permit.issuedAt - graceMs;
  }

  /** A schedule has come into use. */
  follow(schedule: AdaptiveProbeSchedule): void {
    this.schedule = schedule;
  }

  changed({ to, trigger, byOperator }: Transition): void {
    if (to.state === 'half-open') return;
    if (to.incident) {
      if (byOperator) to.incident.sparesLiveCalls = false;
      if (trigger === 'unanswered' || byOperator) this.isHung = !byOperator;
      return;
    }
    this.isHung = false;
    if (byOperator) this.score = this.run = this.schedule = undefined;
    this.score?.reset();
    this.run?.closed(
      this.schedule?.incident.startedAt ?? 0,
      this.schedule?.confirmedAt ?? Infinity,
    );
  }

  private causeAfterFailure(call: CountedCall, { order, sent, streak }: Counts): Cause | undefined {
    const { position, issuedAt, background } = call.permit;
    const { traffic, limits } = this.load;
    const now = performance.now();
    const isWeak = this.isWeak(call);
    // While a job has other calls in flight, those will tell.
    if (background && (limits?.job?.blamesItem || (isWeak && traffic.job.inFlight > 0)))
      return undefined;
    const run = (this.run ??= new FailureRun());
    const isNew =
      run.length === 0 && (!this.score?.isRaised || (!background && run.hasPaused(now)));
    if (isNew) run.startedAt = now;
    run.failed(isWeak ? issuedAt : now, now);
    const { length, threshold } = run;
    const mayBeBurst = run.mayBeBurst(now);
    if (!mayBeBurst && length >= threshold && order!.runAt(position, threshold) >= threshold)
      return failuresInARow(streak);
    if (isWeak) return undefined;
    const score = (this.score ??= new FailureScore());
    score.record(true);
    if (mayBeBurst || !score.tooHigh || !score.isConfirmed(order!, position, sent))
      return undefined;
    if (streak >= LEAST_TO_OPEN) return failuresInARow(streak);
    return { trigger: 'failure-rate', reason: 'more calls are failing than succeeding' };
  }
}
