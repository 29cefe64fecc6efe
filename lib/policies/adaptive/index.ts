import { definePolicy } from '../policy.js';
import { AdaptiveLimiter } from './limiter.js';
import { options } from './options.js';

/** Finds out how much the dependency can take. It also decides when to open and to probe. */
export const adaptive = definePolicy({ options, enabledBy: 'adaptive', resource: AdaptiveLimiter });
