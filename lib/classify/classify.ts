import type { Outcome } from '../options/options.js';
import { causesOf, isObject, partsOf } from './causes.js';
import { FAMILIES } from './families/index.js';
import { isShopifyFailure } from './families/shopify.js';
import { isSupabaseFailure } from './families/supabase.js';
import {
  type Fields,
  gravest,
  isFailure,
  type Judge,
  type KnownFailure,
  type Verdict,
} from './verdict.js';
import { statusOfResponse } from './response.js';
import { isTimeout } from './timeouts.js';

/** The most errors that are judged for one call, which ends any cycle. */
const MAX_JUDGED = 1000;

export const isOutcome = (value: unknown): value is Outcome =>
  value === 'success' || value === 'failure' || value === 'ignored' || value === 'retryable';

/** Whether an error is one of our refusals, however it is wrapped. A fallback covers these. */
export const isRefused = (error: unknown): boolean => verdictOf(error) === 'refused';

/** Whether an error says only that its transaction had already failed. */
export const isAftermath = (error: unknown): boolean => verdictOf(error) === 'aftermath';

/** `unknown` is an error that counts as a failure only because nothing says otherwise. */
export type FailureKind = KnownFailure | 'unknown';

/** Errors that the circuit which judged them last was told are failures. */
const declared = new WeakSet<object>();
/** Nothing would free a thrown text, so only the last is kept. */
let declaredText: unknown = Symbol('none');

/** Notes whether an error is a failure by the user's word, and so known without a rule. */
export function declareFailure(error: unknown, isDeclared: boolean): void {
  if (!isObject(error)) declaredText = isDeclared ? error : Symbol('none');
  else if (isDeclared) declared.add(error);
  else declared.delete(error);
}

/** What kind of failure an error is. Ask as it is recorded, before another circuit judges it. */
export function failureKindOf(failure: unknown): FailureKind {
  const verdict = verdictOf(failure);
  if (isFailure(verdict)) return verdict;
  const isDeclared = isObject(failure) ? declared.has(failure) : failure === declaredText;
  return verdict || isDeclared ? 'failure' : 'unknown';
}

export function classifyResult(result: unknown): Outcome {
  if (!isObject(result)) return 'success';
  const reportsError =
    statusOfResponse(result) >= 400 || isSupabaseFailure(result) || isShopifyFailure(result);
  return reportsError ? outcomeOf(verdictOf(result) ?? 'success') : 'success';
}

export const classifyError = (thrown: unknown): Outcome =>
  outcomeOf(verdictOf(thrown) ?? 'failure');

function outcomeOf(verdict: Verdict): Outcome {
  if (verdict === 'refused' || verdict === 'aftermath') return 'ignored';
  return isFailure(verdict) ? 'failure' : verdict;
}

/** The outermost error that says anything decides. */
function verdictOf(thrown: unknown): Verdict | undefined {
  let judged = 0;
  const judge: Judge = (outer) => {
    for (const error of causesOf(outer)) {
      if (!isObject(error) || ++judged > MAX_JUDGED) break;
      const verdict = ask(error, judge) ?? gravest(partsOf(error).slice(0, MAX_JUDGED).map(judge));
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
    const verdict = family(error as Fields, judge);
    // A timeout is often wrapped in a general failure, such as `fetch failed`.
    if (verdict === 'failure' && [...causesOf(error)].some(isTimeout)) return 'timeout';
    if (verdict) return verdict;
  }
  return isTimeout(error) ? 'timeout' : undefined;
}
