import { partsOf, read } from '../causes.js';
import { type Fields, gravest, type Judge, type Verdict } from '../verdict.js';

/** The other types, such as `NOT_FOUND`, are about the request. */
const GRAPHQL_TYPES = new Map<unknown, Verdict>([
  ['INTERNAL', 'failure'],
  ['RATE_LIMIT', 'throttled'],
  ['RATE_LIMITED', 'throttled'],
  ['SERVICE_UNAVAILABLE', 'failure'],
  ['TIMEOUT', 'timeout'],
]);

const SECONDARY_LIMIT = /\bexceeded a secondary rate limit/i;

/** Octokit, where it says more than a status. */
export function github(error: Fields, judge: Judge): Verdict | undefined {
  if (isSecondaryLimit(error)) return 'throttled';
  if (error.name === 'GraphqlResponseError') return gravest(partsOf(error).map(ofGraphql));
  // It gives the status 500 to whatever its `fetch` throws.
  const unanswered = error.name === 'HttpError' && error.request && !error.response;
  return unanswered ? judge(error.cause) : undefined;
}

/** Only the message tells, be it Octokit's or that in the body which another client has read. */
function isSecondaryLimit(error: unknown): boolean {
  const response = read(error, 'response');
  if (!response) return false;
  const messages = [read(error, 'message'), read(read(response, 'data'), 'message')];
  return messages.some((message) => typeof message === 'string' && SECONDARY_LIMIT.test(message));
}

/** GitHub asks for a minute's wait after a secondary limit whose headers give no time. */
export const githubRetryAfterMs = (error: unknown): number =>
  isSecondaryLimit(error) ? 60_000 : 0;

/** An invalid query has no type but a place in the text, and a crash on the server has neither. */
function ofGraphql(error: unknown): Verdict {
  const type = read(error, 'type');
  return GRAPHQL_TYPES.get(type) ?? ((type ?? read(error, 'locations')) ? 'success' : 'failure');
}
