import { causesOf, read } from '../classify/causes.js';
import { statusOfResponse } from '../classify/response.js';
import { FailedResultError } from '../errors.js';

const MAX_LENGTH = 200;
/** More than is kept, so that a URL is not cut off in its credentials. */
const MAX_SCANNED = 4000;

/** Captures a URL's host, between its credentials and its path. */
const URL_PARTS = /:\/\/(?:[^\s/]*@)?([^\s/?#]*)\S*/g;

/** A copy, since a mere slice would keep the whole of a huge message in memory. */
export const shorten = (text: unknown): string =>
  Buffer.from(String(text).slice(0, MAX_LENGTH)).toString();

/** What is kept of a failure for logs, snapshots and history. */
export function summarize(failure: unknown): { name: string; message: string } {
  try {
    const { name = typeof failure } = Object(failure) as Partial<Error>;
    return { name: shorten(name), message: shorten(describe(failure)) };
  } catch {
    return { name: typeof failure, message: 'a value that cannot be read' };
  }
}

/** A failure's summary, and below it the frames of its stack. */
export function withStack(failure: unknown): string {
  const { name, message } = summarize(failure);
  const [stack, fullMessage] = [read(failure, 'stack'), read(failure, 'message')];
  // A stack begins with the whole message, which may hold secrets or look like a frame.
  const trace =
    typeof stack === 'string' && typeof fullMessage === 'string'
      ? stack.replace(fullMessage, '')
      : '';
  const frames = trace.match(/^ +at .*/gm) ?? [];
  return [JSON.stringify(`${name}: ${message}`), ...frames].join('\n');
}

function describe(failure: unknown): string {
  const status = failure instanceof FailedResultError && statusOfResponse(failure.result);
  if (status) return `HTTP ${status}`;

  const [, ...causes] = causesOf(failure);
  // Drizzle's own message is the query with its parameters.
  const source = read(failure, 'params') && causes[0] ? causes[0] : failure;
  const { message = source } = Object(source) as Partial<Error>;
  // Some clients quote the URL, whose credentials, path and query may be secret.
  const text = String(message).slice(0, MAX_SCANNED).replace(URL_PARTS, '://$1');
  // All that fetch says by itself is "fetch failed", and a refused connection may say nothing.
  const code = (text ? causes : [failure])
    .map((cause) => read(cause, 'code'))
    .find((each) => typeof each === 'string');
  return code ? `${text} (${code})`.trimStart() : text;
}
