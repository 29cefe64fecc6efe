// A bare number is milliseconds, while many libraries and providers count in seconds. So `per: 60`
// is valid, and allows a thousand times what was meant.
import * as v from 'valibot';
import { isRecord, type Schema, tidy } from './values.js';

interface BareSeconds {
  readonly option: string;
  readonly value: number;
}

/** The delays of retries and hedges are not here, since a few milliseconds make sense for those. */
const DURATIONS = [
  'timeout',
  'idleTimeout',
  'probeTimeout',
  'slowCallDuration',
  'maxWait',
  'openDuration',
  'openDuration.initial',
  'openDuration.max',
  'slidingWindow.size',
  'bulkhead.queueTimeout',
  'rateLimit.per',
];

/** Beside the smallest numbers, those that are round only as parts of a minute, an hour or a day. */
const ROUND_IN_SECONDS = new Set([15, 30, 60, 3600, 86_400]);

const looksLikeSeconds = (value: number): boolean =>
  (value > 0 && value <= 10) || ROUND_IN_SECONDS.has(value);

/** The values that are written for a duration. A list of windows has several. */
function valuesAt(given: Record<string, unknown>, path: string): unknown[] {
  const [option, field] = path.split('.') as [string, string?];
  if (!field) return [given[option]];
  const holders = [given[option]].flat().filter(isRecord);
  return holders.filter(({ type }) => tidy(type) !== 'count').map((holder) => holder[field]);
}

/** Each option, as the user wrote it, whose bare number is surely meant as seconds. */
export function bareSecondsIn(given: unknown): BareSeconds[] {
  if (!isRecord(given)) return [];
  return DURATIONS.flatMap((option) =>
    valuesAt(given, option)
      .filter((value) => typeof value === 'number' || typeof value === 'string')
      .map((value) => ({ option, value: Number(value) }))
      .filter(({ value }) => looksLikeSeconds(value)),
  );
}

export const secondsWarning = (place: string, { option, value }: BareSeconds): string =>
  `${place}: ${option} is ${value}, which means milliseconds. ` +
  `Write '${value}s' for seconds, or '${value}ms' if that is what you mean.`;

/** As a symbol, it goes along with a copy of the options, and stays out of their JSON. */
const NOTED = Symbol('bare seconds');

/** Checked options no longer show which had a unit, so this notes the doubtful ones on them. */
export const notingSeconds = <T extends object>(schema: Schema<T>): Schema<T> =>
  v.lazy((given) => {
    const found = bareSecondsIn(given);
    const note = v.transform((options: T) => ({ ...options, [NOTED]: found }));
    return found.length === 0 ? schema : v.pipe(schema, note);
  });

export const notedSeconds = (options: object): BareSeconds[] =>
  (Reflect.get(options, NOTED) as BareSeconds[] | undefined) ?? [];
