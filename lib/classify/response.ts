/** By shape, since undici and node-fetch have classes of their own. */
export function isResponse(value: unknown): value is Response {
  const response = value as Partial<Response> | undefined;
  return typeof response?.ok === 'boolean' && typeof response.headers?.get === 'function';
}

/** Frees the connection of a result that nobody will read. Never rejects. */
export async function discard(result: unknown): Promise<void> {
  try {
    if (isResponse(result)) await result.body?.cancel();
  } catch {
    // The body is already being read, or has failed.
  }
}

type HeaderBag = Partial<Headers> & { 'retry-after'?: unknown };

/** The wait in milliseconds that a response, or the error of an HTTP client, asks for. */
export function retryAfterOf(failure: unknown): number {
  const source = failure as { headers?: HeaderBag; response?: { headers?: HeaderBag } } | undefined;
  const headers = source?.response?.headers ?? source?.headers;
  const value = headers?.get?.('retry-after') ?? headers?.['retry-after'];
  if (typeof value !== 'string') return 0;
  return (Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : Number(value) * 1000) || 0;
}
