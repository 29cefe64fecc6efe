import { invalid } from '../../options/values.js';
import { definePolicy } from '../policy.js';
import { options, windowsOf } from './options.js';
import { Quota } from './quota.js';

/** Keeps attempts within a quota, on this instance or across the fleet. */
export const rateLimit = definePolicy({
  options,
  enabledBy: 'rateLimit',
  resource: Quota,
  validate(settings, app, place) {
    if (app.quotas || !windowsOf(settings.rateLimit).some(({ shared }) => shared)) return;
    const allowed = 'false while CircuitBreakerModule has no store, such as a RedisCircuitStore';
    throw invalid(place, 'rateLimit.shared', true, allowed);
  },
});
