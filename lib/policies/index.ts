import { adaptive } from './adaptive/limiter.js';
import { bulkhead } from './bulkhead.js';
import { fallback } from './fallback.js';
import { hedge } from './hedge/index.js';
import { maxWait } from './max-wait.js';
import { cost } from './rate-limit/cost.js';
import { rateLimit } from './rate-limit/quota.js';
import { retry } from './retry.js';

/**
 * Outermost first. Stages stand outside the breaker, and resources inside it. The schemas, the
 * defaults, the decorator's options, the boot hints and snapshots all follow from this list.
 */
export const POLICIES = [
  cost,
  maxWait,
  fallback,
  retry,
  hedge,
  bulkhead,
  adaptive,
  rateLimit,
] as const;
