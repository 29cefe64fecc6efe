import * as v from 'valibot';
import { callEntries, type CallSettings, executeSchema } from './schema.js';
import { isObject, parse } from './values.js';

/** More than the values that an app's call sites give one option, unless it is computed. */
const REMEMBERED = 8;

type Fields = Record<string, unknown>;

function isSame(known: unknown, given: unknown): boolean {
  if (!isObject(known) || !isObject(given)) return known === given;
  for (const field in given) if (given[field] !== known[field] || !(field in known)) return false;
  for (const field in known) if (!(field in given)) return false;
  return true;
}

/** Checks one option by its part of the schema, and remembers the values that passed. */
function remembering<T>(schema: v.GenericSchema<unknown, T>): (given: unknown) => T | undefined {
  const known: { given: unknown; checked: T }[] = [];
  return (given) => {
    if (given === undefined) return undefined;
    // The fields of a class's instance may be getters, which a copy would miss.
    if (isObject(given) && given.constructor !== Object) return v.parse(schema, given);
    for (const entry of known) if (isSame(entry.given, given)) return entry.checked;
    const checked = v.parse(schema, given);
    known.unshift({ given: isObject(given) ? { ...given } : given, checked });
    known.length = Math.min(known.length, REMEMBERED);
    return checked;
  };
}

const timeout = remembering(callEntries.timeout);
const retry = remembering(callEntries.retry);
const idleTimeout = remembering(callEntries.idleTimeout);
const maxWait = remembering(callEntries.maxWait);
const detached = remembering(callEntries.detached);
const hedge = remembering(callEntries.hedge);

/** Functions and signals are new for each call, and would hold on to its request. */
const afresh = <T>(schema: v.GenericSchema<unknown, T>, given: unknown): T | undefined =>
  given === undefined ? undefined : v.parse(schema, given);

function check(given: Fields): CallSettings | undefined {
  for (const name in given) if (!NAMES.has(name)) return undefined;
  return {
    timeout: timeout(given.timeout),
    retry: retry(given.retry),
    idleTimeout: idleTimeout(given.idleTimeout),
    maxWait: maxWait(given.maxWait),
    detached: detached(given.detached),
    signal: afresh(callEntries.signal, given.signal),
    hedge: hedge(given.hedge),
    fallback: afresh(callEntries.fallback, given.fallback),
    fallbackIf: afresh(callEntries.fallbackIf, given.fallbackIf),
  } satisfies Record<keyof CallSettings, unknown>;
}

const NAMES = new Set(Object.keys(callEntries));

export const NO_CALL_SETTINGS = check({})!;

/** Like parsing with the whole schema, which would cost many times the call itself. */
export function callSettingsOf(given: unknown, place: string): CallSettings {
  try {
    const settings = isObject(given) && check(given);
    if (settings) return settings;
  } catch {
    // The whole schema gives the error that names place and cause.
  }
  return parse(executeSchema, given, place);
}
