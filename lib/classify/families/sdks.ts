import { isNamed, type Verdict } from '../verdict.js';

interface Fields {
  name?: unknown;
  code?: unknown;
  type?: unknown;
  rawType?: unknown;
  status?: unknown;
}

/** What OpenAI and Anthropic send in place of a status, once a stream has begun. */
const STREAMED = new Map<unknown, Verdict>([
  ['invalid_request_error', 'success'],
  ['rate_limit_error', 'throttled'],
]);
/** The model answered, and OpenAI's parser could not use the answer. */
const UNUSABLE_ANSWERS = new Set(['LengthFinishReasonError', 'ContentFilterFinishReasonError']);

/** Stripe, OpenAI and Anthropic, where they say more than a status. */
export function sdks(error: Fields): Verdict | undefined {
  // Stripe may send these with a 400.
  if (error.code === 'rate_limit' || error.rawType === 'rate_limit') return 'throttled';
  if (isNamed(error, UNUSABLE_ANSWERS)) return 'success';
  return error.status === undefined ? STREAMED.get(error.type) : undefined;
}
