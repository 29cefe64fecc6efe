import { now } from './api.js';

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, {
  dateStyle: 'medium',
  timeStyle: 'medium',
});
const WHOLE = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1 });

export const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);

export const dotted = (...parts) => joined(' · ', ...parts);

export const number = (value) => (value < 10 ? SMALL : WHOLE).format(value);

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

/** In quotes where the bare text would mislead: empty, or with spaces at an end. */
export const keyName = (key) => (key === '' || key?.trim() !== key ? `“${key}”` : key);

export const subject = (circuit, key) => joined(' / ', circuit, keyName(key));

export function duration(ms) {
  if (ms < 1000) return 'under 1 s';
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export const age = (time) => duration(now() - new Date(time));

export function moment(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? TIME : DATE_AND_TIME).format(date);
}
