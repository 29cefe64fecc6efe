import { words } from '../../events/words.js';
import type { Period } from '../../history/period.js';

const NAMES_SHOWN = 3;
const LIST = new Intl.ListFormat('en-GB');

/** Writes a time as its reader's browser would: with the date, unless that is today. */
export type FormatTime = (wallTime: number) => string;

export function timeFormat(locale: string, timeZone: string): FormatTime {
  const day = new Intl.DateTimeFormat(locale, { timeZone, dateStyle: 'medium' });
  const time = new Intl.DateTimeFormat(locale, { timeZone, timeStyle: 'medium' });
  const today = day.format(Date.now());
  return (at) => words(day.format(at) !== today && `${day.format(at)},`, time.format(at));
}

/** Users' text stands in quotes, so that it cannot pass for ours. */
export const quoted = (text = ''): string => `“${text}”`;

export function listed(names: readonly string[], shown = NAMES_SHOWN): string {
  const more = names.length - shown;
  const items = more > 1 ? [...names.slice(0, shown), `${more} more`] : names;
  return LIST.format(items);
}

/** Each name once, in the order of the periods. There are none without a store. */
export const instancesOf = (periods: readonly Period[]): string[] => [
  ...new Set(periods.flatMap(({ instance, mergedFrom }) => instance ?? mergedFrom ?? [])),
];

export const on = (text: string, names: readonly string[]): string =>
  names.length > 0 ? `${text} on ${listed(names)}` : text;

export function duration(ms: number): string {
  if (ms < 1) return 'a moment';
  if (Math.round(ms) < 1000) return `${Math.round(ms)} ms`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return words(`${minutes} min`, seconds % 60 && `${seconds % 60} s`);
  return words(`${Math.floor(minutes / 60)} h`, minutes % 60 && `${minutes % 60} min`);
}
