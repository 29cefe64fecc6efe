import { definePolicy } from '../policy.js';
import { Bulkhead } from './bulkhead.js';
import { options } from './options.js';

/** Limits the attempts that one key has in flight. */
export const bulkhead = definePolicy({ options, enabledBy: 'bulkhead', resource: Bulkhead });
