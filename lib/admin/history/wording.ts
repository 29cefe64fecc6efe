import type { CircuitSnapshot } from '../../events/snapshot.js';

const NAMES_SHOWN = 3;

/** Writes a time as its reader's browser would: with the date, unless that is the day of `beside`. */
export type FormatTime = (wallTime: number, beside?: number) => string;

export function timeFormat(locale: string, timeZone: string): FormatTime {
  const format = (style: Intl.DateTimeFormatOptions): Intl.DateTimeFormat =>
    new Intl.DateTimeFormat(locale, { ...style, timeZone });
  const [day, time] = [format({ dateStyle: 'medium' }), format({ timeStyle: 'medium' })];
  const today = day.format(Date.now());
  return (wallTime, beside) => {
    const date = day.format(wallTime);
    const known = date === (beside === undefined ? today : day.format(beside));
    return known ? time.format(wallTime) : `${date}, ${time.format(wallTime)}`;
  };
}

export const words = (...parts: (string | false | 0 | undefined)[]): string =>
  parts.filter(Boolean).join(' ');

export const capitalized = (text = ''): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Users' text stands in quotes, so that it cannot pass for ours. */
export const quoted = (text = ''): string => `“${text}”`;

export const counted = (count: number, noun: string): string =>
  `${count} ${noun}${count === 1 ? '' : 's'}`;

export function listed(names: readonly string[], shown = NAMES_SHOWN): string {
  const more = names.length - shown;
  const items = more > 1 ? [...names.slice(0, shown), `${more} more`] : names;
  return items.length < 2 ? items.join('') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;
}

/** Nothing without a store, where there is only one instance to speak of. */
export const onInstances = (names: readonly string[]): string =>
  names.length > 0 ? `on ${listed(names)}` : '';

export function duration(ms: number): string {
  if (ms < 1) return 'a moment';
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return words(`${minutes} min`, seconds % 60 && `${seconds % 60} s`);
  return words(`${Math.floor(minutes / 60)} h`, minutes % 60 && `${minutes % 60} min`);
}

export function limitInWords({ concurrency, rate }: CircuitSnapshot['limit'] = {}): string {
  const atOnce = concurrency && `${counted(Math.ceil(concurrency), 'call')} at once`;
  return [atOnce, rate && `${counted(rate, 'call')} a second`].filter(Boolean).join(' and ');
}
