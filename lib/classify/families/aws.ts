import type { Verdict } from '../verdict.js';

interface Fields {
  name?: unknown;
  $metadata?: unknown;
  $retryable?: { throttling?: unknown };
  CancellationReasons?: { Code?: unknown }[];
}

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

const throttles = (name: unknown): boolean => THROTTLING.has(name) || /Throttl/.test(String(name));

/** The AWS SDK v3, where the name says more than the status. */
export function aws(error: Fields): Verdict | undefined {
  if (!error.$metadata) return undefined;
  // A DynamoDB transaction has a reason for each item.
  const reasons = error.CancellationReasons?.map(({ Code }) => Code) ?? [];
  if (error.$retryable?.throttling || [error.name, ...reasons].some(throttles)) return 'throttled';
  return TIMEOUTS.has(error.name) ? 'timeout' : undefined;
}
