import { opensOnDebt, type Settings } from '../options/settings.js';
import { Debt, LEAST_TO_OPEN } from './adaptive/debt.js';
import type { Cause } from './state.js';
import { createWindow, type Window } from './window.js';

/** What a closed circuit counts, and the rules by which that opens it. */
export class TripRules {
  window: Window;
  streak = 0;
  streakStartedAt = 0;
  /** Made at an adaptive circuit's first failure, unless the user has named a rule. */
  debt?: Debt;

  constructor(settings: Settings) {
    this.window = createWindow(settings);
  }

  record(failed: boolean, slow: boolean, now: number, settings: Settings): void {
    if (!failed) this.streak = 0;
    else if (this.streak++ === 0) this.streakStartedAt = now;
    this.window.record(failed, slow, now);
    if (failed) this.debt = opensOnDebt(settings) ? (this.debt ?? new Debt()) : undefined;
  }

  /** Returns why the circuit should open, if it should. */
  broken(settings: Settings): Cause | undefined {
    const { failureThreshold, failureRateThreshold, slowCallRateThreshold } = settings;
    const { streak } = this;
    const { calls, failures, slow } = this.window;

    const inDebt = streak > 0 && this.debt?.tooHigh;
    if (inDebt && streak < LEAST_TO_OPEN) {
      return { trigger: 'failure-rate', reason: 'more calls are failing than succeeding' };
    }
    if (inDebt || (failureThreshold && streak >= failureThreshold)) {
      const reason = streak === 1 ? '1 failure' : `${streak} failures in a row`;
      return { trigger: 'failures-in-a-row', reason };
    }
    if (calls < settings.minimumCalls) return undefined;
    if (failureRateThreshold && failures * 100 >= failureRateThreshold * calls) {
      const reason = `${failures} of ${calls} calls failed (limit ${failureRateThreshold}%)`;
      return { trigger: 'failure-rate', reason };
    }
    if (settings.slowCallDuration && slow * 100 >= slowCallRateThreshold * calls) {
      const reason = `${slow} of ${calls} calls were slow (limit ${slowCallRateThreshold}%)`;
      return { trigger: 'slow-call-rate', reason };
    }
    return undefined;
  }
}
