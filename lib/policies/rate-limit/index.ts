import { definePolicy } from '../policy.js';
import { options } from './options.js';
import { Quota } from './quota.js';

/** Keeps attempts within a quota, on this instance or across the fleet. */
export const rateLimit = definePolicy({ options, enabledBy: 'rateLimit', resource: Quota });
