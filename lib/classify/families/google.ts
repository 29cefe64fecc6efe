import { partsOf, read } from '../causes.js';
import { errorBodyOf } from '../error-body.js';
import { parseReset } from '../header-times.js';
import type { Verdict } from '../verdict.js';

/** Not `storageQuotaExceeded`, which is about one user's drive. */
const THROTTLING = /rateLimitExceeded|^(dailyLimit|concurrentLimit|quota)Exceeded/i;

/** Google's APIs send their rate limits with a 403, and name the reason in the body. */
export function google(error: object): Verdict | undefined {
  const details = [error, read(error, 'cause'), errorBodyOf(error)].flatMap(partsOf);
  const throttled = details.some((detail) => {
    const reason = read(detail, 'reason');
    return typeof reason === 'string' && THROTTLING.test(reason);
  });
  return throttled ? 'throttled' : undefined;
}

/** The `retryDelay` of a `RetryInfo` among an error's details, such as `"34.5s"`. */
export function googleRetryAfterMs(error: unknown): number {
  const details = [read(errorBodyOf(error), 'details'), read(error, 'errorDetails')].flat();
  const info = details.find((detail) => String(read(detail, '@type')).endsWith('.RetryInfo'));
  return parseReset(String(read(info, 'retryDelay')));
}
