import { read } from '../causes.js';
import { errorBodyOf } from '../error-body.js';
import { type Fields, isNamed, type Verdict } from '../verdict.js';

/** What OpenAI and Anthropic send in place of a status, once a stream has begun. */
const STREAMED = new Map<unknown, Verdict>([
  ['api_error', 'failure'],
  ['invalid_request_error', 'success'],
  ['overloaded_error', 'failure'],
  ['rate_limit_error', 'throttled'],
  ['server_error', 'failure'],
]);

/** The model answered, and the SDK could not use the answer. */
const UNUSABLE_ANSWERS = new Set([
  'AI_InvalidToolInputError',
  'AI_NoObjectGeneratedError',
  'AI_NoSuchToolError',
  'ContentFilterFinishReasonError',
  'LengthFinishReasonError',
]);

/** The Vercel AI SDK finds these before it sends anything. */
const BAD_PROMPTS = new Set([
  'AI_InvalidArgumentError',
  'AI_InvalidDataContentError',
  'AI_InvalidMessageRoleError',
  'AI_InvalidPromptError',
  'AI_MissingToolResultsError',
  'AI_TooManyEmbeddingValuesForCallError',
  'AI_UnsupportedFunctionalityError',
]);

const OUT_OF_CREDIT = new Set<unknown>([
  'insufficient_quota', // OpenAI
  'contract_spend_limit_reached', // Anthropic
  'enforced_spend_limit_reached',
]);

/** This comes with a 429, but neither waiting nor slowing down will help. */
export const isOutOfCredit = (error: object): boolean =>
  [error, errorBodyOf(error)]
    .flatMap((each) => [
      read(each, 'code'),
      read(each, 'type'),
      read(read(each, 'details'), 'error_code'),
    ])
    .some((code) => OUT_OF_CREDIT.has(code));

/** OpenAI, Anthropic and the Vercel AI SDK, where they say more than a status. */
export function llm(error: Fields): Verdict | undefined {
  if (isOutOfCredit(error)) return 'failure';
  if (isNamed(error, UNUSABLE_ANSWERS)) return 'success';
  if (isNamed(error, BAD_PROMPTS)) return 'ignored';
  return error.status === undefined ? STREAMED.get(error.type) : undefined;
}
