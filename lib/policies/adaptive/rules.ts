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

/**
 * For this long, a live call's success shows that a job's failures are its own. With longer, a job
 * would use up its attempts as a real outage begins.
 */
const PROOF_MS = 2000;

/** What the rules need to know of the limiter. */
interface Load {
  readonly traffic: Traffic;
  readonly limits?: Limits;
  readonly hasWaiters: boolean;
}

/** When an adaptive circuit opens and probes. A rule or a wait that the user names comes first. */
export class AdaptiveRules implements BreakerRules {
  /** Whether it has opened because calls were not answered, so that any answer ends the outage. */
  isHung = false;
  /** Made at the first failure, so that a healthy key stays small. */
  private score?: FailureScore = undefined;
  private run?: FailureRun = undefined;
  /** Of the present outage, or else of the last. */
  private schedule?: AdaptiveProbeSchedule = undefined;
  /** When the last live call was sent, if it succeeded and a job has been about. */
  private provenAt?: number = undefined;

  constructor(private readonly load: Load) {}

  get hasWaiters(): boolean {
    return this.load.hasWaiters;
  }

  tripCause(call: CountedCall, counts: Counts, settings: CoreSettings): Cause | undefined {
    const named = CLASSIC_RULES.tripCause(call, counts, settings);
    if (named || settings.failureThreshold || settings.failureRateThreshold) return named;
    const { failed, permit } = call;
    if (!permit.background && this.load.limits)
      this.provenAt = failed ? undefined : performance.now();
    if (failed) return this.causeAfterFailure(call, counts);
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
    if (kind === 'failure') {
      return permit.background
        ? traffic.inFlight > 0
        : limits?.slots.confirmed === true && limits.slots.trigger === 'shedding';
    }
    // A timeout, while a queue that is being limited still answers.
    if (permit.background) return traffic.answeredAt > (permit.issuedAt + performance.now()) / 2;
    return !!limits && permit.issuedAt < limits.piledUpAt && limits.piledUpAt < traffic.answeredAt;
  }

  /** A schedule has come into use. */
  follow(schedule: AdaptiveProbeSchedule): void {
    this.schedule = schedule;
  }

  changed({ from, to, trigger, byOperator }: Transition): void {
    if (to.incident && from.state === 'closed' && trigger === 'fleet')
      to.incident.spares = 'nested';
    if (to.incident && trigger === 'unanswered') to.incident.spares = 'nested';
    if (to.incident && byOperator && to.state === 'open') to.incident.spares = undefined;
    if (trigger === 'unanswered') this.isHung = true;
    else if (to.state === 'closed' || (byOperator && to.state === 'open')) this.isHung = false;
    if (to.state !== 'closed') return;
    if (byOperator) this.score = this.run = this.schedule = undefined;
    this.score?.reset();
    if (this.run) this.run.length = 0;
  }

  private causeAfterFailure(call: CountedCall, { order, sent, streak }: Counts): Cause | undefined {
    const { position, issuedAt, background } = call.permit;
    const now = performance.now();
    if (background && now < (this.provenAt ?? -Infinity) + PROOF_MS) return undefined;
    const isWeak = this.isWeak(call);
    const run = (this.run ??= new FailureRun());
    run.failed(isWeak ? issuedAt : now, now);
    const { length, threshold } = run;
    if (length >= threshold && order!.runAt(position, threshold) >= threshold)
      return failuresInARow(streak);
    if (isWeak) return undefined;
    const score = (this.score ??= new FailureScore());
    score.record(true);
    if (!score.tooHigh || !score.isConfirmed(order!, position, sent)) return undefined;
    if (streak >= LEAST_TO_OPEN) return failuresInARow(streak);
    return { trigger: 'failure-rate', reason: 'more calls are failing than succeeding' };
  }
}
