import { read } from '../causes.js';
import type { Fields, Verdict } from '../verdict.js';

/** Beside every name with "Throttl" in it. Most come with a 400 or 403. */
const THROTTLING = new Set<unknown>([
  'BandwidthLimitExceeded',
  'LimitExceededException',
  'PriorRequestNotComplete',
  'ProvisionedThroughputExceeded',
  'ProvisionedThroughputExceededException',
  'RequestLimitExceeded',
  'SlowDown',
  'TooManyRequestsException',
  'TransactionInProgressException',
]);
const TIMEOUTS = new Set<unknown>(['RequestTimeout', 'RequestTimeoutException']);
/** DynamoDB's, when another write to the item is under way. */
const CONFLICTS = new Set<unknown>([
  'ReplicatedWriteConflictException',
  'TransactionConflict',
  'TransactionConflictException',
]);

const throttles = (name: unknown): boolean => THROTTLING.has(name) || /Throttl/.test(String(name));

/** The AWS SDK v3, where the name says more than the status. */
export function aws(error: Fields): Verdict | undefined {
  if (!error.$metadata) return undefined;
  // A DynamoDB transaction has a reason for each item.
  const reasons =
    (error.CancellationReasons as Fields[] | undefined)?.map(({ Code }) => Code) ?? [];
  if (read(error.$retryable, 'throttling') || [error.name, ...reasons].some(throttles))
    return 'throttled';
  // Repeating cannot help a transaction of which another item was refused for good.
  const objections = reasons.length > 0 ? reasons.filter((code) => code !== 'None') : [error.name];
  if (objections.length > 0 && objections.every((name) => CONFLICTS.has(name))) return 'retryable';
  return TIMEOUTS.has(error.name) ? 'timeout' : undefined;
}
