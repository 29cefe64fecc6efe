import { FailedResultError } from '../errors.js';
import { causesOf, isObject, partsOf, read } from './causes.js';
import { isControlError } from './families/bullmq.js';
import { discordRetryAfterMs } from './families/discord.js';
import { githubRetryAfterMs } from './families/github.js';
import { googleRetryAfterMs } from './families/google.js';
import { http } from './families/http.js';
import { isOutOfCredit } from './families/llm.js';
import { shopifyRetryAfterMs } from './families/shopify.js';
import { slackRetryAfterMs } from './families/slack.js';
import type { Fields } from './verdict.js';
import { NUMBER, parseMilliseconds, parseRetryAfter } from './header-times.js';
import { headerOf } from './headers.js';
import { quotaResetsOf } from './quota-headers.js';

/** A comma between repeats of a header, which the one after a date's weekday is not. */
const BETWEEN_REPEATS = /(?<!\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}),/i;

/** The more exact ones come first. */
const WAIT_HEADERS = [
  ['retry-after-ms', parseMilliseconds],
  ['x-ms-retry-after-ms', parseMilliseconds],
  ['x-amz-retry-after', parseMilliseconds],
  ['retry-after', parseRetryAfter],
] as const;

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
  isControlError(error as Fields);

function hintOf(error: unknown): number {
  const inHeaders = WAIT_HEADERS.map(([name, parse]) => waitsIn(headerOf(error, name), parse));
  const stated = inHeaders.map(longest).find((wait) => wait > 0) ?? fromFields(error);
  // A header that says "at once" is a hint too, and leaves nothing to work out.
  if (stated > 0 || inHeaders.flat().includes(0) || !isObject(error)) return stated;
  return (
    longest(quotaResetsOf(error, http(error as Fields) === 'throttled')) ||
    githubRetryAfterMs(error)
  );
}

const waitsIn = (header: string | undefined, parse: (text: string) => number): number[] =>
  header?.split(BETWEEN_REPEATS).map((text) => parse(text.trim())) ?? [];

const fromFields = (error: unknown): number =>
  grpcPushback(error) ||
  longest([
    discordRetryAfterMs(error),
    googleRetryAfterMs(error),
    shopifyRetryAfterMs(error),
    slackRetryAfterMs(error),
    // This library's own refusal, also as another service sent it.
    read(error, 'retryAfterMs'),
    read(read(error, 'extensions'), 'retryAfterMs'),
  ]);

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
