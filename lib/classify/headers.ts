import { isObject, read } from './causes.js';

/** A header of a response, or of the response behind an error. Repeats are joined by commas. */
export function headerOf(source: unknown, name: string): string | undefined {
  const headers = headersOf(source) as { get?(name: string): unknown } | undefined;
  if (!headers) return undefined;
  const value: unknown =
    typeof headers.get === 'function'
      ? headers.get(name)
      : Object.entries(headers).find(([field]) => field.toLowerCase() === name)?.[1];
  return [value].flat().join() || undefined;
}

export const headersOf = (source: unknown): object | undefined =>
  [
    read(read(source, 'response'), 'headers'),
    read(read(source, '$response'), 'headers'), // AWS
    read(read(read(source, 'errors'), 'response'), 'headers'), // Shopify
    read(source, 'headers'),
    read(source, 'responseHeaders'), // the Vercel AI SDK
    read(source, 'metadata'), // gRPC and Connect
  ].find(isObject);
