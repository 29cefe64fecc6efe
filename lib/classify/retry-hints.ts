import { FailedResultError } from '../errors.js';
import { causesOf, partsOf, read } from './causes.js';
import { headerOf } from './headers.js';

const NUMBER = /^\d+(\.\d+)?$/;
/** A comma between repeats of a header, which the one after a date's weekday is not. */
const BETWEEN_REPEATS = /(?<!\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}),/i;
/** The one form of HTTP date that names no zone, such as `Sun Nov  6 08:49:37 1994`. */
const ASCTIME = /:\d\d \d{4}$/;

/** The wait in milliseconds that a failure asks for: 0 for none, and `Infinity` for "never". */
export function retryAfterOf(failure: unknown): number {
  try {
    for (const error of causesOf(failure instanceof FailedResultError ? failure.result : failure)) {
      const wait = longest([error, ...partsOf(error)].map(hintOf));
      if (wait > 0) return wait;
    }
  } catch {
    // A hint that cannot be read is none.
  }
  return 0;
}

const hintOf = (error: unknown): number =>
  fromHeader(error, 'retry-after-ms', numberIn) ||
  fromHeader(error, 'x-amz-retry-after', numberIn) ||
  fromHeader(error, 'retry-after', (text) => numberIn(text) * 1000 || untilDate(text)) ||
  grpcPushback(error) ||
  // This library's own refusal, also as another service sent it.
  longest([read(error, 'retryAfterMs'), read(read(error, 'extensions'), 'retryAfterMs')]);

function fromHeader(error: unknown, name: string, parse: (text: string) => number): number {
  const repeats = headerOf(error, name)?.split(BETWEEN_REPEATS) ?? [];
  return longest(repeats.map((text) => parse(text.trim())));
}

/** By gRPC's rules, a value that is negative or no number means "do not retry". */
function grpcPushback(error: unknown): number {
  const metadata = read(error, 'metadata') as { get(name: string): unknown };
  if (typeof read(metadata, 'get') !== 'function') return 0;
  const [text] = [metadata.get('grpc-retry-pushback-ms')].flat();
  if (typeof text !== 'string') return 0;
  return NUMBER.test(text) ? Number(text) : Infinity;
}

const numberIn = (text: string): number => (NUMBER.test(text) ? Number(text) : 0);

const untilDate = (text: string): number =>
  text.includes(':') ? Date.parse(ASCTIME.test(text) ? `${text} GMT` : text) - Date.now() : 0;

const longest = (waits: unknown[]): number =>
  waits.reduce<number>((most, wait) => (typeof wait === 'number' && wait > most ? wait : most), 0);
