import type * as v from 'valibot';
import type { moduleSchema } from '../settings/schema.js';

/** How errors name the root module. */
export const PLACE = 'CircuitBreakerModule';

/** The token of the root module's options, once checked. */
export const ROOT_SETTINGS = Symbol('CircuitBreaker settings');
export type RootSettings = v.InferOutput<typeof moduleSchema>;
