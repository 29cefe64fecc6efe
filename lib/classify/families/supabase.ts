import { isObject, read } from '../causes.js';
import { type Fields, type Judge, type Verdict, verdictOfStatus } from '../verdict.js';

/** The statuses behind PostgREST's own codes are all 4xx, but for these. */
const POSTGREST_OUTAGES = /^PGRST(0\d\d|11[12]|121|300|X00)$/;
/** Of what `fetch` threw, a query keeps only the name and the message. */
const NOT_SENT = /^(AbortError|CircuitOpenError|BulkheadFullError|ThrottledError): /;
/** These have an answer, or what `fetch` threw, as their `context`. */
const FUNCTION_ERRORS = new Set<unknown>(['FunctionsFetchError', 'FunctionsHttpError']);

/** Supabase returns `{ data, error }` and does not throw. An app's own such value is not judged. */
export function isSupabaseFailure(result: unknown): boolean {
  const error = read(result, 'error');
  return isObject(error) && (isQueryResult(result) || isServiceError(error));
}

const isQueryResult = (result: unknown): boolean =>
  typeof read(result, 'statusText') === 'string' && read(result, 'count') === null;

const isServiceError = (error: object): boolean =>
  Boolean(read(error, '__isAuthError') ?? read(error, '__isStorageError')) ||
  FUNCTION_ERRORS.has(read(error, 'name')) ||
  read(error, 'name') === 'FunctionsRelayError';

/** What Supabase returns, and the `error` in it when the app throws that. */
export function supabase(value: Fields, judge: Judge): Verdict | undefined {
  const { name, code, status } = value;
  // A code says more than the status: PostgREST gives a 500 to a function that finds no row.
  if (isQueryResult(value)) return judge(value.error) ?? verdictOfStatus(status) ?? 'failure';
  if (typeof code === 'string' && code.startsWith('PGRST')) {
    return POSTGREST_OUTAGES.test(code) ? 'failure' : 'success';
  }
  if (code === '' && typeof value.hint === 'string') {
    return NOT_SENT.test(String(value.message)) ? 'ignored' : 'failure';
  }
  if (FUNCTION_ERRORS.has(name)) return judge(value.context) ?? 'failure';
  if (name === 'StorageUnknownError') return judge(value.originalError) ?? 'failure';
  const noAnswer = name === 'AuthRetryableFetchError' || name === 'AuthUnknownError';
  return noAnswer || name === 'FunctionsRelayError' ? 'failure' : undefined;
}
