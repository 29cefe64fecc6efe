import { Readable } from 'node:stream';
import { isObject, read } from './causes.js';

interface ResponseFields {
  headers?: { get?: unknown };
  ok?: unknown;
  status?: unknown;
  statusCode?: unknown;
  statusText?: unknown;
  config?: unknown;
  trailers?: unknown;
}

/** The status of an HTTP client's response. 0 for any other value, even one with a `status`. */
export function statusOfResponse(value: unknown): number {
  try {
    const response = value as ResponseFields | undefined;
    if (!response?.headers) return 0;
    const ofFetch = typeof response.ok === 'boolean' && typeof response.headers.get === 'function';
    const ofAxios = isObject(response.config) && 'statusText' in response;
    // Trailers are what undici, got and node:http have in common.
    const status =
      ofFetch || ofAxios ? response.status : isObject(response.trailers) && response.statusCode;
    return typeof status === 'number' ? status : 0;
  } catch {
    return 0;
  }
}

/** Frees the connection of a result or error that nobody will read. Never rejects. */
export async function discard(result: unknown): Promise<void> {
  try {
    for (const body of bodiesOf(result)) {
      if (body instanceof Readable) {
        if (!body.readableFlowing) body.on('error', () => {}).destroy();
      } else if (typeof read(body, 'getReader') === 'function') {
        await (body as ReadableStream).cancel();
      }
    }
  } catch {
    // The body is already being read, or has failed.
  }
}

function bodiesOf(result: unknown): unknown[] {
  // An unread download keeps one of the AWS SDK's few sockets.
  if (read(result, '$metadata')) return [read(result, 'Body')];
  // Shopify's client keeps the response in its `errors`.
  const wrapped = [result, read(result, 'errors')].map((holder) => read(holder, 'response'));
  const response = [result, ...wrapped].find(statusOfResponse);
  return [response, read(response, read(response, 'config') ? 'data' : 'body')];
}
