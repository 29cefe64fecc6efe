import { partsOf, read } from '../causes.js';
import type { Judge } from '../family.js';
import { gravest, type Verdict } from '../verdict.js';

interface Fields {
  name?: unknown;
  status?: unknown;
  message?: unknown;
  cause?: unknown;
  request?: unknown;
  response?: unknown;
}

/** The other types, such as `NOT_FOUND`, are about the request. */
const GRAPHQL_TYPES = new Map<unknown, Verdict>([
  ['INTERNAL', 'failure'],
  ['RATE_LIMIT', 'throttled'],
  ['RATE_LIMITED', 'throttled'],
  ['SERVICE_UNAVAILABLE', 'failure'],
  ['TIMEOUT', 'timeout'],
]);

/** Octokit, where it says more than a status. */
export function github(error: Fields, judge: Judge): Verdict | undefined {
  if (error.name === 'GraphqlResponseError') return gravest(partsOf(error).map(ofGraphql));
  if (error.name !== 'HttpError' || !error.request) return undefined;
  // It gives the status 500 to whatever its `fetch` throws.
  if (!error.response) return judge(error.cause);
  const secondary = error.status === 403 && /\bsecondary rate limit/i.test(String(error.message));
  return secondary ? 'throttled' : undefined;
}

/** An invalid query has no type but a place in the text, and a crash on the server has neither. */
function ofGraphql(error: unknown): Verdict {
  const type = read(error, 'type');
  return GRAPHQL_TYPES.get(type) ?? ((type ?? read(error, 'locations')) ? 'success' : 'failure');
}
