import type { Settings } from '../options/settings.js';
import { LEAST_TO_OPEN } from './adaptive/debt.js';
import type { Cause } from './state.js';
import type { Window } from './window.js';

/** Returns why the circuit should open, if it should. */
export function brokenRule(
  settings: Settings,
  streak: number,
  window: Window,
  inDebt = false,
): Cause | undefined {
  const { failureThreshold, failureRateThreshold, slowCallRateThreshold } = settings;
  const { calls, failures, slow } = window;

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
