/** The ways in which headers write a wait. Each gives milliseconds, and NaN for other text. */
import ms, { type StringValue } from 'ms';

export const NUMBER = /^\d+(\.\d+)?$/;
/** The one form of HTTP date that names no zone, such as `Sun Nov  6 08:49:37 1994`. */
const ASCTIME = /:\d\d \d{4}$/;
/** As Go prints a duration, such as `6m0s` or `20ms`. */
const DURATION = /^(\d{1,9}(\.\d{1,9})?(ms|[hms])){1,4}$/;
/** A number from here on is a point in time. As a wait it would be over 30 years. */
const EPOCH_SECONDS = 1e9;
const EPOCH_MS = 1e12;

export const parseMilliseconds = (text: string): number => (NUMBER.test(text) ? Number(text) : NaN);

/** Seconds, or a date. */
export const parseRetryAfter = (text: string): number =>
  NUMBER.test(text) ? Number(text) * 1000 : untilDate(text);

/** As `Retry-After`, or a duration, or an epoch time in seconds or milliseconds. */
export function parseReset(text: string): number {
  if (DURATION.test(text)) {
    return text.match(/[\d.]+[a-z]+/g)!.reduce((sum, part) => sum + ms(part as StringValue), 0);
  }
  const number = parseMilliseconds(text);
  if (Number.isNaN(number) || number < EPOCH_SECONDS) return parseRetryAfter(text);
  return (number < EPOCH_MS ? number * 1000 : number) - Date.now();
}

const untilDate = (text: string): number =>
  text.includes(':') ? Date.parse(ASCTIME.test(text) ? `${text} GMT` : text) - Date.now() : NaN;
