import { headerOf } from '../headers.js';
import { type Verdict, verdictOfStatus } from '../verdict.js';

interface Fields {
  name?: unknown;
  code?: unknown;
  message?: unknown;
  status?: unknown;
  statusCode?: unknown;
  response?: Fields;
  $metadata?: { httpStatusCode?: unknown };
}

const CODES = new Map<unknown, Verdict>([
  // got gives the last redirect as the response.
  ['ERR_TOO_MANY_REDIRECTS', 'failure'],
  // The request could not be made, so nothing was sent.
  ['ERR_INVALID_URL', 'ignored'],
  ['ERR_INVALID_CHAR', 'ignored'],
  ['ERR_UNESCAPED_CHARACTERS', 'ignored'],
  ['UND_ERR_INVALID_ARG', 'ignored'],
]);

/** fetch has no codes for a request that it will not make. */
const UNSENDABLE =
  /^(Request (cannot be constructed|with GET\/HEAD)|Headers\.\w+: |Cannot convert argument to a ByteString)/;

/** A response, or an error with a status: fetch, axios, got, undici and the SDKs built on them. */
export function http(error: Fields): Verdict | undefined {
  // Its cause can look like the caller's doing: a proxy's refusal is an `AbortError`.
  if (error.message === 'fetch failed') return 'failure';
  if (error.name === 'TypeError' && UNSENDABLE.test(String(error.message))) return 'ignored';
  const { response } = error;
  const status = [
    response?.status,
    response?.statusCode,
    error.status,
    error.statusCode,
    error.$metadata?.httpStatusCode,
  ].find(verdictOfStatus);
  if ((status === 400 || status === 403) && headerOf(error, 'retry-after')) return 'throttled';
  return CODES.get(error.code) ?? verdictOfStatus(status);
}
