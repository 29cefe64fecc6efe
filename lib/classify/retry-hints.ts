import { FailedResultError } from '../errors.js';
import { causesOf, isObject, partsOf, read } from './causes.js';
import { isControlError } from './families/bullmq.js';
import { http } from './families/http.js';
import { isOutOfCredit } from './families/llm.js';
import { slackRetryAfterMs } from './families/slack.js';
import { NUMBER, parseMilliseconds, parseRetryAfter } from './header-times.js';
import { headerOf } from './headers.js';
import { quotaResetsOf } from './quota-headers.js';

/** A comma between repeats of a header, which the one after a date's weekday is not. */
const BETWEEN_REPEATS = /(?<!\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}),/i;

/** The wait in milliseconds that a failure asks for: 0 for none, and `Infinity` for "never". */
export function retryAfterOf(failure: unknown): number {
  try {
    for (const errors of layersOf(failure)) {
      const wait = longest(errors.map(hintOf));
      if (wait > 0) return wait;
    }
  } catch {
    // A hint that cannot be read is none.
  }
  return 0;
}

/** Whether a failure says not to repeat this call. Unlike a wait, it says nothing of other calls. */
export function forbidsRetry(failure: unknown): boolean {
  try {
    return layersOf(failure).flat().filter(isObject).some(saysNoRetry);
  } catch {
    return false;
  }
}

/** Each error in the chain of causes, outermost first, with those that it gathers. */
function layersOf(failure: unknown): unknown[][] {
  const outermost = failure instanceof FailedResultError ? failure.result : failure;
  return Array.from(causesOf(outermost), (error) => [error, ...partsOf(error)]);
}

const saysNoRetry = (error: object): boolean =>
  headerOf(error, 'x-should-retry') === 'false' || // OpenAI, Anthropic
  headerOf(error, 'stripe-should-retry') === 'false' ||
  isOutOfCredit(error) ||
  // The job may have been moved already.
  isControlError(error);

const hintOf = (error: unknown): number =>
  fromHeader(error, 'retry-after-ms', parseMilliseconds) ||
  fromHeader(error, 'x-ms-retry-after-ms', parseMilliseconds) ||
  fromHeader(error, 'x-amz-retry-after', parseMilliseconds) ||
  fromHeader(error, 'retry-after', parseRetryAfter) ||
  grpcPushback(error) ||
  longest([
    slackRetryAfterMs(error),
    // This library's own refusal, also as another service sent it.
    read(error, 'retryAfterMs'),
    read(read(error, 'extensions'), 'retryAfterMs'),
  ]) ||
  longest(isObject(error) ? quotaResetsOf(error, http(error) === 'throttled') : []);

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

const longest = (waits: unknown[]): number =>
  waits.reduce<number>((most, wait) => (typeof wait === 'number' && wait > most ? wait : most), 0);
