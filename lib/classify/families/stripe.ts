import type { Fields, Verdict } from '../verdict.js';

/** Stripe may send its rate limit with a 400. */
export const stripe = (error: Fields): Verdict | undefined =>
  error.code === 'rate_limit' || error.rawType === 'rate_limit' ? 'throttled' : undefined;
