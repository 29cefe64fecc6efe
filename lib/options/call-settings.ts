import * as v from 'valibot';
import { callEntries, type CallSettings, executeSchema } from './schema.js';
import { parse } from './values.js';

/** More than the values that an app's call sites give one option, unless it is computed. */
const REMEMBERED = 8;

type Fields = Record<string, unknown>;

const BAD = Symbol('bad');

const isPlain = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;

function sameFields(known: Fields, given: Fields): boolean {
  let count = 0;
  for (const field in given) {
    if (given[field] !== known[field] || !(field in known)) return false;
    count++;
  }
  return count === Object.keys(known).length;
}

/** Checks one option by its part of the schema, and remembers the values that passed. */
class Option {
  private readonly known: { given: unknown; checked: unknown }[] = [];

  constructor(private readonly schema: v.GenericSchema) {}

  check(given: unknown): unknown {
    const plain = isPlain(given);
    // Functions and signals are quick to check, and hold on to their request.
    const memorable = plain || Object(given) !== given;
    for (const entry of memorable ? this.known : []) {
      const same = plain
        ? isPlain(entry.given) && sameFields(entry.given, given)
        : entry.given === given;
      if (same) return entry.checked;
    }
    const { success, output: checked } = v.safeParse(this.schema, given);
    if (!success) return BAD;
    if (
      memorable &&
      this.known.unshift({ given: plain ? { ...given } : given, checked }) > REMEMBERED
    ) {
      this.known.pop();
    }
    return checked;
  }
}

const OPTIONS = new Map(
  Object.entries(callEntries).map(([name, schema]) => [name, new Option(schema)]),
);

/** Every option is listed, so that all calls' settings share one shape and are quick to read. */
export const noCallSettings = (): CallSettings => ({
  timeout: undefined,
  retry: undefined,
  idleTimeout: undefined,
  maxWait: undefined,
  detached: undefined,
  signal: undefined,
  hedge: undefined,
  fallback: undefined,
  fallbackIf: undefined,
});

/** Like parsing with the whole schema, which would cost many times the call itself. */
export function callSettingsOf(given: unknown, place: string): CallSettings {
  if (!isPlain(given)) return parse(executeSchema, given, place);
  const settings: Fields = noCallSettings();
  for (const name in given) {
    const option = OPTIONS.get(name);
    settings[name] = option ? option.check(given[name]) : BAD;
    // For the error that names the cause.
    if (settings[name] === BAD) return parse(executeSchema, given, place);
  }
  return settings;
}
