import { isObject, partsOf, read } from '../causes.js';
import { gravest, type Verdict, verdictOfStatus } from '../verdict.js';

/** The others, such as `ACCESS_DENIED` and `MAX_COST_EXCEEDED`, are about the request. */
const CODES = new Map<unknown, Verdict>([
  ['INTERNAL_SERVER_ERROR', 'failure'],
  ['THROTTLED', 'throttled'],
  ['TIMEOUT', 'timeout'],
]);

/** Of what `fetch` threw, the client keeps only the message. */
const TIMED_OUT = /aborted due to timeout$|\(TIMEOUT\)$/;
const NOT_SENT = /operation was aborted\.?$|\((CIRCUIT_OPEN|BULKHEAD_FULL|THROTTLED)\)$/;

function isClientError(errors: unknown): boolean {
  if (!isObject(errors)) return false;
  const message = read(errors, 'message');
  const isMarked = typeof message === 'string' && message.startsWith('GraphQL Client: ');
  return isMarked || typeof read(errors, 'networkStatusCode') === 'number';
}

/** Shopify's GraphQL clients return `{ data, errors }`, and do not throw. */
export const isShopifyFailure = (result: unknown): boolean => isClientError(read(result, 'errors'));

/** What those clients return, and the `errors` in it when the app throws that. */
export function shopify(value: object): Verdict | undefined {
  const errors = [read(value, 'errors'), value].find(isClientError);
  if (!errors) return undefined;
  const codes = partsOf(errors).map((error) => read(read(error, 'extensions'), 'code'));
  if (codes.length > 0) return gravest(codes.map((code) => CODES.get(code) ?? 'success'));
  const message = String(read(errors, 'message'));
  if (TIMED_OUT.test(message)) return 'timeout';
  if (NOT_SENT.test(message)) return 'ignored';
  return verdictOfStatus(read(errors, 'networkStatusCode')) ?? 'failure';
}

/** The time until the shop's bucket holds the points that a throttled query costs. */
export function shopifyRetryAfterMs(result: unknown): number {
  if (!isObject(result) || shopify(result) !== 'throttled') return 0;
  const cost = read(read(result, 'extensions'), 'cost');
  const bucket = read(cost, 'throttleStatus');
  const lacking =
    Number(read(cost, 'requestedQueryCost')) - Number(read(bucket, 'currentlyAvailable'));
  return (lacking / Number(read(bucket, 'restoreRate'))) * 1000;
}
