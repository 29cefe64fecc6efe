import { read } from '../causes.js';
import { type Fields, type Verdict, verdictOfStatus } from '../verdict.js';
import { headerOf, headersOf } from '../headers.js';
import { isQuotaSpent } from '../quota-headers.js';

/** "Retry With". */
const COSMOS_WRITE_CONFLICT = 449;

/** With `redirect: 'error'`, `fetch` reports a 3xx like a network error, though the host answered. */
const isRefusedRedirect = ({ message, code, cause }: Fields): boolean =>
  (message === 'fetch failed' || code === 'ERR_NETWORK') &&
  cause?.message === 'unexpected redirect';

/** A response, or an error with a status: fetch, axios, got, undici and the SDKs built on them. */
export function http(error: Fields): Verdict | undefined {
  if (isRefusedRedirect(error)) return 'success';
  // Its cause can look like the caller's doing: a proxy's refusal is an `AbortError`.
  if (error.message === 'fetch failed') return 'failure';
  // got gives the last redirect as the response.
  if (error.code === 'ERR_TOO_MANY_REDIRECTS') return 'failure';
  const { response } = error;
  const status = [
    response?.status,
    response?.statusCode,
    error.status,
    error.statusCode,
    read(error.$metadata, 'httpStatusCode'),
    // Cosmos DB, SendGrid and Cloud Storage. Without an answer beside it, a code may mean anything.
    (headersOf(error) ?? error.errors) && Number(error.code) < 600 && error.code,
  ].find(verdictOfStatus);
  if ((status === 400 || status === 403) && headerOf(error, 'retry-after')) return 'throttled';
  if (status === 403 && isQuotaSpent(error)) return 'throttled';
  return error.code === COSMOS_WRITE_CONFLICT && status ? 'retryable' : verdictOfStatus(status);
}
