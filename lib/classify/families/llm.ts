import { read } from '../causes.js';
import { isNamed } from '../family.js';
import { errorBodyOf } from '../headers.js';
import type { Verdict } from '../verdict.js';

interface Fields {
  name?: unknown;
  type?: unknown;
  status?: unknown;
}

/** What OpenAI and Anthropic send in place of a status, once a stream has begun. */
const STREAMED = new Map<unknown, Verdict>([
  ['invalid_request_error', 'success'],
  ['rate_limit_error', 'throttled'],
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

/** OpenAI sends this with a 429, but neither waiting nor slowing down will help. */
export const isOutOfCredit = (error: object): boolean =>
  [error, errorBodyOf(error)].some((each) =>
    [read(each, 'code'), read(each, 'type')].includes('insufficient_quota'),
  );

/** OpenAI, Anthropic and the Vercel AI SDK, where they say more than a status. */
export function llm(error: Fields): Verdict | undefined {
  if (isOutOfCredit(error)) return 'failure';
  if (isNamed(error, UNUSABLE_ANSWERS)) return 'success';
  if (isNamed(error, BAD_PROMPTS)) return 'ignored';
  return error.status === undefined ? STREAMED.get(error.type) : undefined;
}
