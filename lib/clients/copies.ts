/**
 * A bare client reads its request when it is called, and the caller may then reuse the objects.
 * A protected one may send it later, or again, so it sends copies. Each copy is of the same kind as
 * its original, since a custom `fetch` or adapter may depend on that.
 */
import { types } from 'node:util';
import { isObject, read } from '../classify/causes.js';

interface Entries extends Iterable<[string, unknown]> {
  append(name: string, value: unknown): void;
}

/** With what it inherits, which `fetch` reads too. So a `Request` can serve as the options. */
export function copyOptions(options: object): Record<string, unknown> {
  const copy: Record<string, unknown> = {};
  let holder: object | null = options;
  while (holder && holder !== Object.prototype) {
    for (const name of Object.getOwnPropertyNames(holder)) {
      // Under Jest, `Object.prototype` may be another realm's.
      if (!(name in copy)) copy[name] = Reflect.get(options, name);
    }
    holder = Object.getPrototypeOf(holder) as object | null;
  }
  return copy;
}

export function copyHeaders(headers: unknown): unknown {
  if (!isObject(headers)) return headers;
  if (hasEntries(headers)) return Reflect.construct(headers.constructor, [headers]);
  if (isIterable(headers)) {
    return Array.from(headers, (pair) => (isIterable(pair) ? Array.from(pair, asText) : pair));
  }
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, asText(value)]));
}

/** Text and a `Blob` cannot change, and a stream cannot be copied, so those are given back. */
export function copyBody(body: unknown): unknown {
  if (Buffer.isBuffer(body)) return Buffer.from(body);
  if (types.isArrayBuffer(body)) return body.slice(0);
  if (ArrayBuffer.isView(body)) {
    return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  }
  if (!hasEntries(body)) return body;
  const copy = Reflect.construct(body.constructor, []) as Entries;
  for (const [name, value] of body) copy.append(name, value);
  return copy;
}

const isIterable = (value: unknown): value is Iterable<unknown> =>
  isObject(value) && Symbol.iterator in value;

/** `Headers`, `URLSearchParams` or `FormData`, by shape, since undici has classes of its own. */
const hasEntries = (value: unknown): value is Entries =>
  isIterable(value) && typeof read(value, 'append') === 'function';

// oxlint-disable-next-line typescript/no-base-to-string -- this is what `fetch` would send
const asText = (value: unknown): unknown => (isObject(value) ? String(value) : value);
