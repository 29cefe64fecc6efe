import type { Counts } from '../../breaker/counts.js';
import {
  type BreakerRules,
  CLASSIC_RULES,
  failuresInARow,
  type ProbeSchedule,
} from '../../breaker/rules.js';
import type { Cause, CountedCall, Incident, Transition } from '../../breaker/state.js';
import { isThrottling } from '../../classify/classify.js';
import type { CoreSettings } from '../../options/core.js';
import { FailureScore, LEAST_TO_OPEN } from './failure-score.js';
import type { Limits } from './limits.js';
import { AdaptiveProbeSchedule } from './probe-schedule.js';

/** When an adaptive circuit opens and probes. A rule or a wait that the user names comes first. */
export class AdaptiveRules implements BreakerRules {
  /** Made at the first failure, so that a healthy key stays small. */
  private score?: FailureScore;
  /** Of the present outage, or else of the last. */
  private schedule?: AdaptiveProbeSchedule;

  constructor(private readonly limits: Limits) {}

  tripCause(call: CountedCall, counts: Counts, settings: CoreSettings): Cause | undefined {
    const namesRule = settings.failureThreshold || settings.failureRateThreshold;
    if (call.failed) this.score = namesRule ? undefined : (this.score ?? new FailureScore());
    if (this.score) {
      if (this.asksForFewerCalls(call))
        this.score.throttled(call.permit.issuedAt, performance.now());
      else this.score.record(call.failed);
    }
    if (!call.failed || !this.score?.tooHigh)
      return CLASSIC_RULES.tripCause(call, counts, settings);
    if (counts.streak >= LEAST_TO_OPEN) return failuresInARow(counts.streak);
    return { trigger: 'failure-rate', reason: 'more calls are failing than succeeding' };
  }

  probeSchedule(incident: Incident, settings: CoreSettings): ProbeSchedule {
    if (settings.openDuration !== 'auto') return CLASSIC_RULES.probeSchedule(incident, settings);
    if (this.schedule?.incident === incident) return this.schedule;
    return new AdaptiveProbeSchedule(incident, this.schedule, this);
  }

  /** Whether a failure is a 429, or one that a limit is already dealing with. */
  asksForFewerCalls({ failed, permit, error }: CountedCall): boolean {
    return failed && (this.limits.dealsWith(permit.issuedAt) || isThrottling(error));
  }

  /** A schedule has come into use. */
  follow(schedule: AdaptiveProbeSchedule): void {
    this.schedule = schedule;
  }

  changed({ to, trigger }: Transition): void {
    if (to.state !== 'closed') return;
    if (trigger === 'manual') this.score = this.schedule = undefined;
    else this.score?.reset();
  }
}
