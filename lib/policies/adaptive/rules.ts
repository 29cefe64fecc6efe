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
import { AdaptiveProbeSchedule } from './probe-schedule.js';

/** When an adaptive circuit opens and probes. A rule or a wait that the user names comes first. */
export abstract class AdaptiveRules implements BreakerRules {
  /** Made at the first failure, so that a healthy key stays small. */
  private score?: FailureScore = undefined;
  /** Of the present outage, or else of the last. */
  private schedule?: AdaptiveProbeSchedule = undefined;

  /** Whether a failure is its item's own fault, and says nothing about the dependency. */
  protected abstract isBadItem(call: CountedCall): boolean;
  /** Whether a failure is one that a limit is already dealing with. */
  protected abstract dealsWith(call: CountedCall): boolean;
  abstract longestProbeGap(outageMs: number): number;

  tripCause(call: CountedCall, counts: Counts, settings: CoreSettings): Cause | undefined {
    const namesRule = settings.failureThreshold || settings.failureRateThreshold;
    if (call.failed) this.score = namesRule ? undefined : (this.score ?? new FailureScore());
    if (call.failed && this.isBadItem(call)) return CLASSIC_RULES.tripCause(call, counts, settings);
    if (this.score) {
      if (this.asksForFewerCalls(call)) {
        this.score.throttled(call.permit.issuedAt, performance.now());
      } else this.score.record(call.failed);
    }
    const { order, sent } = counts;
    const opens =
      call.failed &&
      this.score?.tooHigh &&
      this.score.isConfirmed(order!, call.permit.position, sent);
    if (!opens) return CLASSIC_RULES.tripCause(call, counts, settings);
    if (counts.streak >= LEAST_TO_OPEN) return failuresInARow(counts.streak);
    return { trigger: 'failure-rate', reason: 'more calls are failing than succeeding' };
  }

  probeSchedule(incident: Incident, settings: CoreSettings): ProbeSchedule {
    if (settings.openDuration !== 'auto') return CLASSIC_RULES.probeSchedule(incident, settings);
    if (this.schedule?.incident === incident) return this.schedule;
    return new AdaptiveProbeSchedule(incident, this.schedule, this);
  }

  /** Whether a failure is a 429, or one that a limit is already dealing with. */
  asksForFewerCalls(call: CountedCall): boolean {
    return call.failed && (this.dealsWith(call) || isThrottling(call.error));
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
