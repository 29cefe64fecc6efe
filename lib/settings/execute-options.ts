import * as v from 'valibot';
import { isBlank, isRecord, parse, type Schema } from '../options/values.js';
import { CALL_OPTIONS } from './definitions.js';
import { executeSchema, signalSchema } from './schema.js';

/** More than the values that an app's call sites give one option, unless it is computed. */
const REMEMBERED = 8;

type Fields = Record<string, unknown>;
type Check = (given: unknown) => unknown;
type Checked = v.InferOutput<typeof executeSchema>;

function isSame(known: unknown, given: unknown): boolean {
  if (!isRecord(known) || !isRecord(given)) return known === given;
  for (const field in given) if (given[field] !== known[field] || !(field in known)) return false;
  for (const field in known) if (!(field in given)) return false;
  return true;
}

/**
 * Functions and signals are new for each call, and would hold on to its request. The fields of
 * any other class's instance may be getters, which a copy would miss.
 */
const isPlainData = (given: unknown): boolean =>
  isRecord(given) ? given.constructor === Object : typeof given !== 'function';

/** Checks one option by its schema, and remembers the values that passed. */
function remembering(schema: Schema<unknown>): Check {
  const known: { given: unknown; checked: unknown }[] = [];
  return (given) => {
    if (!isPlainData(given)) return v.parse(schema, given);
    for (const entry of known) if (isSame(entry.given, given)) return entry.checked;
    const checked = isBlank(given) ? undefined : v.parse(schema, given);
    known.unshift({ given: isRecord(given) ? { ...given } : given, checked });
    known.length = Math.min(known.length, REMEMBERED);
    return checked;
  };
}

const CHECKS = new Map(CALL_OPTIONS.map(({ name, schema }) => [name, remembering(schema)]));
CHECKS.set('signal', remembering(signalSchema));

function checkEach(given: Fields): Checked | undefined {
  const checked: Fields = {};
  for (const name in given) {
    const check = CHECKS.get(name);
    if (!check) return undefined;
    if (given[name] !== undefined) checked[name] = check(given[name]);
  }
  return checked;
}

/** Like parsing with the whole schema, which would cost many times the call itself. */
export function parseExecuteOptions(given: unknown, place: string): Checked {
  try {
    const checked = isRecord(given) && isPlainData(given) && checkEach(given);
    if (checked) return checked;
  } catch {
    // The whole schema gives the error that names place and cause.
  }
  return parse(executeSchema, given, place);
}
