import { createHash } from 'node:crypto';
import { inspect, types } from 'node:util';

const MAX_KEY_LENGTH = 128;
const HASHED = 'sha256:';

const WHOLE = {
  depth: Infinity,
  maxArrayLength: Infinity,
  maxStringLength: Infinity,
  sorted: true,
};

/**
 * The text that stands for a key, or nothing for no key. What is too long or no text is hashed,
 * and so is a text that looks like a hash, so that no key can pass for another.
 */
export function keyText(key: unknown): string | undefined {
  if (key === undefined || key === null) return undefined;
  if (types.isPromise(key)) {
    key.catch(() => {});
    throw new TypeError('A key cannot be a promise, as each call would get a circuit of its own.');
  }
  const text = typeof key === 'number' || typeof key === 'bigint' ? String(key) : key;
  if (typeof text === 'string' && text.length <= MAX_KEY_LENGTH && !text.startsWith(HASHED)) {
    return text;
  }
  return HASHED + createHash('sha256').update(describe(text), 'utf16le').digest('hex');
}

/** For an operator, who may name a key as it was shown to them. */
export const shownKeyText = (key: unknown): string | undefined =>
  typeof key === 'string' && /^sha256:[0-9a-f]{64}$/.test(key) ? key : keyText(key);

function describe(key: unknown): string {
  if (typeof key === 'string') return `text ${key}`;
  // An id class may show its value only through toString, and a plain object only to inspect.
  const own = typeof (key as { toString?: unknown }).toString === 'function' ? String(key) : '';
  return `value ${inspect([key, own], WHOLE)}`;
}
