import { read } from '../causes.js';
import type { Verdict } from '../verdict.js';

/** Its name goes on with the route. */
const isRateLimited = (error: unknown): boolean =>
  String(read(error, 'name')).startsWith('RateLimitError[');

/** discord.js with `rejectOnRateLimit`, whose error has neither a status nor headers. */
export const discord = (error: object): Verdict | undefined =>
  isRateLimited(error) ? 'throttled' : undefined;

export const discordRetryAfterMs = (error: unknown): unknown =>
  isRateLimited(error) && read(error, 'retryAfter');
