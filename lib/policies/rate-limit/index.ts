import { invalid } from '../../options/values.js';
import { definePolicy } from '../policy.js';
import { RateLimiter } from './limiter.js';
import { options, windowsOf } from './options.js';

/** Keeps attempts within a quota, on this instance or across the fleet. */
export const rateLimit = definePolicy({
  options,
  enabledBy: 'rateLimit',
  limiter: RateLimiter,
  validate(settings, app, place) {
    if (app.quotas || !windowsOf(settings.rateLimit).some(({ shared }) => shared)) return;
    const allowed = 'false while CircuitBreakerModule has no store, such as a RedisCircuitStore';
    throw invalid(place, 'rateLimit.shared', true, allowed);
  },
});
