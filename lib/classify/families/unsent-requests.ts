import { isObject } from '../causes.js';
import type { Fields, Verdict } from '../verdict.js';

/** undici finds these as it writes the request, so `fetch` reports them like a network error. */
const UNDICI_CODES = new Set<unknown>([
  'UND_ERR_INVALID_ARG', // Transfer-Encoding, Upgrade, Connection, Keep-Alive
  'UND_ERR_NOT_SUPPORTED', // Expect
  'UND_ERR_REQ_CONTENT_LENGTH_MISMATCH',
]);

const CODES = new Set<unknown>([
  ...UNDICI_CODES,
  // Node
  'ERR_HTTP_CONTENT_LENGTH_MISMATCH',
  'ERR_HTTP_INVALID_HEADER_VALUE',
  'ERR_HTTP2_INVALID_CONNECTION_HEADERS',
  'ERR_INVALID_CHAR',
  'ERR_INVALID_HTTP_TOKEN',
  'ERR_INVALID_PROTOCOL',
  'ERR_INVALID_URL',
  'ERR_UNESCAPED_CHARACTERS',
  // axios
  'ERR_BAD_OPTION',
  'ERR_BAD_OPTION_VALUE',
  'ERR_FORM_DATA_DEPTH_EXCEEDED',
  'ERR_FR_MAX_BODY_LENGTH_EXCEEDED',
  'ERR_NOT_SUPPORT',
  // got
  'ERR_UNSUPPORTED_PROTOCOL',
]);

/** `fetch` has no codes for a request that it will not make. */
const FETCH_MESSAGES = [
  /^(Request(Init| constructor)?|Headers(\.\w+| constructor)|Failed to construct 'Request'): /,
  /^(Request (cannot be constructed|with GET\/HEAD)|Cannot construct a Request with)/,
  /^Cannot convert argument to a ByteString/,
  / is not an accepted type\. Expected one of /,
  /(is not a valid HTTP method|HTTP method is unsupported|is unsupported in no-cors mode)\.$/,
  /^('only-if-cached' can be|'window' option|If request is made from ReadableStream|keepalive$)/,
  /^Response body object should not be disturbed or locked/,
];
/** What `fetch` gives as the cause when it will not connect to a URL's port or scheme. */
const FETCH_CAUSES = /^(bad port|unknown scheme|about scheme is not supported|not implemented\.)/;

const failedUploads = new WeakSet<object>();

/** For `fetch`, whose error looks the same whether the host or the body's source broke off. */
export function markFailedUpload(error: unknown): void {
  if (isObject(error)) failedUploads.add(error);
}

/** A request that the HTTP client will not send, or whose body fails, says nothing about the host. */
export function unsentRequests(error: Fields): Verdict | undefined {
  return isUnsendable(error) || isFailedUpload(error) ? 'ignored' : undefined;
}

function isUnsendable({ name, code, message, cause, response, status }: Fields): boolean {
  if (message === 'fetch failed' || code === 'ERR_NETWORK') {
    return UNDICI_CODES.has(cause?.code) || FETCH_CAUSES.test(String(cause?.message));
  }
  // axios also gives this code to a 4xx.
  if (code === 'ERR_BAD_REQUEST') return !response && !status;
  if (CODES.has(code)) return true;
  return name === 'TypeError' && FETCH_MESSAGES.some((known) => known.test(String(message)));
}

const isFailedUpload = (error: Fields): boolean =>
  failedUploads.has(error) ||
  // got
  error.code === 'ERR_UPLOAD' ||
  // axios
  (error.cause !== undefined && error.cause === error.config?.data?.errored);
