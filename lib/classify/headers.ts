import { isObject, read } from './causes.js';

/** A header of a response, or of the response behind an error. Repeats are joined by commas. */
export function headerOf(source: unknown, name: string): string | undefined {
  const headers = [read(source, 'response'), read(source, '$response'), source]
    .map((holder) => read(holder, 'headers'))
    .find(isObject) as { get?(name: string): unknown } | undefined;
  if (!headers) return undefined;
  const value: unknown =
    typeof headers.get === 'function'
      ? headers.get(name)
      : Object.entries(headers).find(([field]) => field.toLowerCase() === name)?.[1];
  return [value].flat().join() || undefined;
}
