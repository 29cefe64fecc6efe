import { definePolicy } from '../policy.js';
import { AdaptiveLimiter } from './limiter.js';
import { options } from './options.js';

/** Finds out how much the dependency can take. It also decides when to open and to probe. */
export const adaptive = definePolicy({
  options,
  enabledBy: 'adaptive',
  resource: AdaptiveLimiter,
  pacesWaiters: true,
  coreDefaults: ({ openDuration = 'auto' }) => ({
    failureThreshold: false,
    failureRateThreshold: false,
    // Its probe schedule spaces probes out by itself.
    ...(openDuration === 'auto' && { halfOpenMaxCalls: 100 }),
  }),
});
