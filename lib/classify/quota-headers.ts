/**
 * Providers report each window of a quota in two headers: how much of it remains, and when it is
 * reset. They agree neither on the names nor on how the time is written.
 */
import { parseReset } from './header-times.js';
import { headerOf, headersOf } from './headers.js';

interface QuotaWindow {
  remaining?: string;
  reset?: string;
}

/** The `*` stands for `remaining` or `reset`. */
const HEADER_PAIRS = [
  'x-ratelimit-*', // GitHub, and most others
  'x-rate-limit-*', // Okta, X
  'ratelimit-*', // the IETF's drafts up to 6
  'x-ratelimit-*-requests', // OpenAI
  'x-ratelimit-*-tokens',
  'anthropic-ratelimit-requests-*',
  'anthropic-ratelimit-tokens-*',
  'anthropic-ratelimit-input-tokens-*',
  'anthropic-ratelimit-output-tokens-*',
];

/** Whether the response says that nothing remains of some window. */
export const isQuotaSpent = (source: unknown): boolean => windowsOf(source).some(isEmpty);

/**
 * The milliseconds until each spent window is reset. These headers come with every response, so a
 * window that does not say what remains is taken as spent only if the request was `throttled`.
 */
export const quotaResetsOf = (source: unknown, throttled: boolean): number[] =>
  windowsOf(source)
    .filter(({ reset }) => reset)
    .filter((window) => (window.remaining === undefined ? throttled : isEmpty(window)))
    .map(({ reset }) => parseReset(reset!.trim()));

const isEmpty = ({ remaining = '' }: QuotaWindow): boolean => Number.parseFloat(remaining) <= 0;

function windowsOf(source: unknown): QuotaWindow[] {
  if (!headersOf(source)) return [];
  const paired = HEADER_PAIRS.map((pair) => ({
    remaining: headerOf(source, pair.replace('*', 'remaining')),
    reset: headerOf(source, pair.replace('*', 'reset')),
  }));
  return [...paired, ...ietfWindows(headerOf(source, 'ratelimit') ?? '')];
}

/** Draft 7 has `limit=9, remaining=0, reset=30`. Later ones have `"minute";r=0;t=30, "day";r=5`. */
function ietfWindows(header: string): QuotaWindow[] {
  const unquoted = header.replaceAll(/"[^"]*"/g, '');
  return unquoted.split(/,(?!\s*(?:remaining|reset)=)/).map((window) => ({
    remaining: /\b(?:r|remaining)=([^;,]*)/.exec(window)?.[1],
    reset: /\b(?:t|reset)=([^;,]*)/.exec(window)?.[1],
  }));
}
