import { flag } from '../../options/values.js';
import { definePolicy } from '../policy.js';
import { AdaptiveLimiter } from './limiter.js';

/** Finds out how much the dependency can take. It also decides when to open and to probe. */
export const adaptive = definePolicy({
  options: { adaptive: { level: 'circuit', schema: flag(), default: false } },
  enabledBy: 'adaptive',
  resource: AdaptiveLimiter,
  coreDefaults: ({ openDuration = 'auto' }) => ({
    failureThreshold: false,
    failureRateThreshold: false,
    // Its probe schedule spaces probes out by itself.
    ...(openDuration === 'auto' && { halfOpenMaxCalls: 100 }),
  }),
});
