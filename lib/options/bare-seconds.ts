// A bare number is milliseconds, while many libraries and providers count in seconds. So `per: 60`
// is valid, and allows a thousand times what was meant.
import { isRecord, tidy } from './values.js';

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

/** A warning for each option, as the user wrote it, whose bare number is surely meant as seconds. */
export function secondsWarnings(place: string, given: unknown): string[] {
  return DURATIONS.flatMap((option) =>
    valuesAt(isRecord(given) ? given : {}, option)
      .map((value) =>
        typeof value === 'number' || typeof value === 'string' ? Number(value) : NaN,
      )
      .filter(looksLikeSeconds)
      .map(
        (value) =>
          `${place}: ${option} is ${value}, which means milliseconds. ` +
          `Write '${value}s' for seconds, or '${value}ms' if that is what you mean.`,
      ),
  );
}
