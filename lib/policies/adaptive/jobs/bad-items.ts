import type { Attempt, Call } from '../../../pipeline/contracts.js';
import type { SentCall } from '../traffic.js';

/** Two failures of one item happen by chance, or because the job sent too much twice. */
const ATTEMPTS_TO_TELL = 3;

/** The number, in the job's order of sending, of each call's first attempt that failed. */
const firstFailures = new WeakMap<Call, number>();

/**
 * Takes a failed attempt, and says whether the fault lies with its item: it keeps failing, although
 * calls that were sent after it have succeeded. Such items are all that is left at the end of a
 * batch, where their retries would look like an outage.
 */
export function isBadItem(attempt: Attempt, sent: SentCall, newestSucceeded: number): boolean {
  const first = firstFailures.get(attempt.call) ?? sent.serial;
  firstFailures.set(attempt.call, first);
  return attempt.number >= ATTEMPTS_TO_TELL && newestSucceeded > first;
}
