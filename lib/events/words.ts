// What the log's lines and the history's rows have in common.
import type { Limit } from '../pipeline/contracts.js';

export const words = (...parts: (string | false | 0 | undefined)[]): string =>
  parts.filter(Boolean).join(' ');

export const counted = (count: number, noun: string): string =>
  `${count} ${noun}${count === 1 ? '' : 's'}`;

export function limitInWords({ concurrency, rate }: Limit = {}): string {
  const atOnce = concurrency && `${counted(Math.ceil(concurrency), 'call')} at once`;
  return [atOnce, rate && `${counted(rate, 'call')} a second`].filter(Boolean).join(' and ');
}
