import { partsOf, read } from '../causes.js';
import { errorBodyOf } from '../headers.js';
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
