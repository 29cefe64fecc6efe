import type { Outcome } from '../options/options.js';
import { causesOf, isObject, partsOf } from './causes.js';
import { aborts } from './families/aborts.js';
import { aws } from './families/aws.js';
import { unsentRequests } from './families/unsent-requests.js';
import { bullmq } from './families/bullmq.js';
import { documentStores } from './families/document-stores.js';
import { http } from './families/http.js';
import { network } from './families/network.js';
import { own } from './families/own.js';
import { redis } from './families/redis.js';
import { sdks } from './families/sdks.js';
import { sql } from './families/sql.js';
import { transports } from './families/transports.js';
import { statusOfResponse } from './response.js';
import { type Family, isFailure, type Judge, type Verdict } from './verdict.js';

export { isTimeoutReason } from './families/aborts.js';
export { causesOf };

/** The first to know an error decides, so those that overrule a status stand before `http`. */
const FAMILIES: Family[] = [
  own,
  bullmq,
  unsentRequests,
  aborts,
  aws,
  sdks,
  http,
  transports,
  sql,
  documentStores,
  redis,
  network,
];

/** The most errors that are judged for one call, which ends any cycle. */
const MAX_JUDGED = 1000;

export const isOutcome = (value: unknown): value is Outcome =>
  value === 'success' || value === 'failure' || value === 'ignored';

/** Whether a thrown error or returned response says "too many requests". */
export const isThrottling = (failure: unknown): boolean => verdictOf(failure) === 'throttled';

/** Whether an error is one of our refusals, however it is wrapped. A fallback covers these. */
export const isRefused = (error: unknown): boolean => verdictOf(error) === 'refused';

export function classifyResult(result: unknown): Outcome {
  return statusOfResponse(result) >= 400 && isFailure(verdictOf(result)) ? 'failure' : 'success';
}

export function classifyError(thrown: unknown): Outcome {
  const verdict = verdictOf(thrown) ?? 'failure';
  if (verdict === 'refused') return 'ignored';
  return isFailure(verdict) ? 'failure' : verdict;
}

/** The outermost error that says anything decides. */
function verdictOf(thrown: unknown): Verdict | undefined {
  let judged = 0;
  const judge: Judge = (outer) => {
    for (const error of causesOf(outer)) {
      if (!isObject(error) || ++judged > MAX_JUDGED) break;
      const verdict = ask(error, judge) ?? together(partsOf(error).slice(0, MAX_JUDGED).map(judge));
      if (verdict) return verdict;
    }
    return undefined;
  };
  try {
    return judge(thrown);
  } catch {
    // Even reading a field can throw, on a proxy or a getter.
    return undefined;
  }
}

function ask(error: object, judge: Judge): Verdict | undefined {
  for (const family of FAMILIES) {
    const verdict = family(error, judge);
    if (verdict) return verdict;
  }
  return undefined;
}

/** Among several errors the gravest decides, and one that nobody knows may be a failure. */
const GRAVEST_FIRST = ['failure', 'throttled', undefined, 'success', 'refused', 'ignored'] as const;

const together = (verdicts: (Verdict | undefined)[]): Verdict | undefined =>
  GRAVEST_FIRST.find((verdict) => verdicts.includes(verdict));
