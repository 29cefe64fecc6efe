// The schemas that options are built from. Each also accepts its value as a string, so that it can
// come straight from an environment variable, and its message completes "… but must be".
import { inspect, types } from 'node:util';
import ms from 'ms';
import * as v from 'valibot';
import { isTypo } from './typo.js';

export type Schema<Output> = v.GenericSchema<unknown, Output>;

/** The longest delay that a timer can hold. */
export const MAX_DURATION = 2 ** 31 - 1;

const FLAGS = new Map([
  ['true', true],
  ['1', true],
  ['false', false],
  ['0', false],
]);

/** Trims a string and puts it in lower case. Any other value is left as it is. */
export const tidy = (input: unknown): unknown =>
  typeof input === 'string' ? input.trim().toLowerCase() : input;

const fromText = <T>(convert: (text: string) => unknown, schema: Schema<T>): Schema<T> =>
  v.pipe(
    v.unknown(),
    v.transform(tidy),
    v.transform((input) => (typeof input === 'string' && input ? convert(input) : input)),
    schema,
  );

const between = (min: number, max: number, allowed: string): Schema<number> =>
  v.custom<number>((input) => typeof input === 'number' && input >= min && input <= max, allowed);

export const decimal = (min: number, max: number): Schema<number> =>
  fromText(Number, between(min, max, `a number from ${min} to ${max}`));

/** What each wait in a backoff is multiplied by. */
export const growthFactor = v.optional(decimal(1, 100), 2);

/** Also reads `'50%'`, on a scale where `all` stands for 100%. */
const share = (min: number, all: number, hint = ''): Schema<number> =>
  fromText(
    (text) => (/\d\s*%$/.test(text) ? Number(text.slice(0, -1)) / (100 / all) : Number(text)),
    between(min, all, `a number from ${min} to ${all}${hint}`),
  );

export const percentage = share(1, 100, ' (a percentage: 50 means half)');
export const percentageOrNone = v.pipe(
  share(0, 100),
  v.check((value) => value === 0 || value >= 1, '0, or a percentage from 1 to 100: 50 means half'),
);
export const ratio = share(0, 1);

export const whole = (min: number, max = 1_000_000): Schema<number> => {
  const allowed = `a whole number from ${min} to ${max}`;
  return fromText(Number, v.pipe(between(min, max, allowed), v.integer(allowed)));
};

export const duration = (min = 1, others = ''): Schema<number> =>
  fromText(
    (text) => ms(text as ms.StringValue),
    between(min, MAX_DURATION, `a duration from ${min} ms to 24 days, like 250 or '2s'${others}`),
  );

export const flag = (others = ''): Schema<boolean> =>
  fromText((text) => FLAGS.get(text) ?? text, v.boolean(`true or false${others}`));

/** One of a few words in lower case. */
export const word = <const Word extends string>(words: Word[], allowed: string): Schema<Word> =>
  fromText(String, v.picklist(words, allowed));

/** A flag, or one of a few words. */
export const flagOr = <const Word extends string>(...words: Word[]): Schema<Word | boolean> => {
  const named = words.map(quote).join(' or ');
  return v.lazy((input) =>
    words.includes(tidy(input) as Word) ? word(words, named) : flag(`, or ${named}`),
  );
};

export const text = (min: number, max: number): Schema<string> =>
  v.custom<string>(
    (input) => typeof input === 'string' && input.length >= min && input.length <= max,
    `a text of ${min} to ${max} characters`,
  );

export type UserFunction = (this: unknown, ...args: unknown[]) => unknown;

export const callback = <Fn>(): Schema<Fn> =>
  v.custom<Fn>((input) => typeof input === 'function', 'a function');

/** For a function whose answer is needed at once. */
export const syncCallback = <Fn>(): Schema<Fn> =>
  v.pipe(
    callback<Fn>(),
    v.check((input) => !types.isAsyncFunction(input), 'a function that is not async'),
  );

/** Like a union, but an error names the bad field, not every branch that failed. */
export const orFalse = <T>(schema: Schema<T>): Schema<T | false> =>
  v.lazy((input) =>
    input === false || tidy(input) === 'false' ? (flag() as Schema<false>) : schema,
  );

export const isRecord = (input: unknown): input is Record<string, unknown> =>
  typeof input === 'object' && input !== null && !Array.isArray(input);

export const anyObject = v.custom<Record<string, unknown>>(isRecord, 'an object');

const isUnknownField = ({ type, expected }: v.BaseIssue<unknown>): boolean =>
  type === 'strict_object' && expected === 'never';

/** What p-retry, p-map and opossum call some of our options. */
const OUR_NAME_FOR = new Map([
  ['retries', 'retry'],
  ['concurrency', 'bulkhead'],
  ['capacity', 'bulkhead'],
  ['resetTimeout', 'openDuration'],
  ['errorThresholdPercentage', 'failureRateThreshold'],
  ['volumeThreshold', 'minimumCalls'],
]);

function knownOptions(names: string[], given: string, advice?: string): string {
  const meant = names.find((name) => isTypo(name, given) || name === OUR_NAME_FOR.get(given));
  const list = `the known options are ${names.join(', ')}`;
  if (meant) return `${list}. Did you mean ${meant}?`;
  return advice ? `${list}. ${advice}` : `${list}.`;
}

type FieldsOf<Entries extends v.ObjectEntries> = Schema<
  v.InferOutput<v.StrictObjectSchema<Entries, undefined>>
>;

/** What an environment variable gives that is listed without a value. */
export const isBlank = (input: unknown): boolean =>
  typeof input === 'string' && input.trim() === '';

function withoutBlanks(input: unknown, names: string[]): unknown {
  if (!isRecord(input) || !names.some((name) => isBlank(input[name]))) return input;
  // By name, since an option may be a getter, which a spread would miss.
  const given = names.filter((name) => name in input);
  const values = given.map((name) => [name, isBlank(input[name]) ? undefined : input[name]]);
  return { ...input, ...Object.fromEntries(values) };
}

/** An object with these options and no others. One that is a blank text is not set. */
export function fields<Entries extends v.ObjectEntries>(
  entries: Entries,
  advice?: string,
): FieldsOf<Entries> {
  const names = Object.keys(entries);
  const unsetBlanks = v.transform((input: unknown) => withoutBlanks(input, names));
  return v.pipe(v.unknown(), unsetBlanks, exactFields(entries, advice));
}

/** For data, in which a blank text is a value. `advice` is for one who gives another field. */
export function exactFields<Entries extends v.ObjectEntries>(
  entries: Entries,
  advice?: string,
): FieldsOf<Entries> {
  const names = Object.keys(entries);
  return v.pipe(
    v.custom<Record<string, unknown>>(isRecord, `an object, with options from ${names.join(', ')}`),
    v.strictObject(entries, (issue) =>
      isUnknownField(issue) ? knownOptions(names, String(issue.input), advice) : 'set',
    ),
  );
}

export const quote = (value: unknown): string =>
  inspect(value, { breakLength: Infinity, depth: 1, maxStringLength: 200, maxArrayLength: 10 });

/** How errors and logs name a circuit. */
export const placeOf = (name: string): string => `Circuit ${JSON.stringify(name)}`;

export const invalid = (place: string, option: string, value: unknown, allowed: string): Error =>
  new TypeError(`${place}: ${option} is ${quote(value)}, but must be ${allowed}.`);

/** Returns the checked input, or throws an error that says where, which option, and what is allowed. */
export function parse<T>(schema: Schema<T>, input: unknown, place: string, what = 'options'): T {
  const result = v.safeParse(schema, input, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const { path, message } = issue;
  const option = path?.map((step) => step.key).join('.') ?? what;
  if (isUnknownField(issue)) {
    throw new TypeError(`${place}: there is no option ${quote(option)}; ${message}`);
  }
  throw invalid(place, option, path ? path.at(-1)?.value : input, message);
}
