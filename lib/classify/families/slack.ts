import { read } from '../causes.js';
import type { Fields, Verdict } from '../verdict.js';

const RATE_LIMITED = 'slack_webapi_rate_limited_error';

const CODES = new Map<unknown, Verdict>([
  [RATE_LIMITED, 'throttled'],
  ['slack_webapi_file_upload_invalid_args_error', 'ignored'],
  ['slack_webapi_file_upload_read_file_data_error', 'ignored'],
]);

/** The hundreds of others, such as `channel_not_found`, are about the request. */
const PLATFORM_ERRORS = new Map<unknown, Verdict>([
  ['fatal_error', 'failure'],
  ['internal_error', 'failure'],
  ['org_login_required', 'failure'], // while a workspace is being migrated
  ['request_timeout', 'timeout'],
  ['service_unavailable', 'failure'],
  ['team_added_to_org', 'failure'], // while a workspace is being migrated
  ['unknown_error', 'failure'],
]);
/** Its methods spell this in many ways. */
const THROTTLING = /rate_?limit|^too_many_requests$/;

/** Slack's Web API, which reports most errors with a 200. */
export function slack({ code, message, data }: Fields): Verdict | undefined {
  // The client has waited for `Retry-After` itself, and has no retries left.
  if (typeof message === 'string' && message.startsWith('A rate limit was exceeded (url')) {
    return 'throttled';
  }
  if (code !== 'slack_webapi_platform_error') return CODES.get(code);
  const name = String(data?.error);
  // An answer that is no JSON, such as a proxy's page, is given in place of the error's name.
  if (!/^\w+$/.test(name)) return 'failure';
  return THROTTLING.test(name) ? 'throttled' : (PLATFORM_ERRORS.get(name) ?? 'success');
}

/** The client keeps `Retry-After`, in seconds, in place of the headers. */
export function slackRetryAfterMs(error: unknown): number {
  const holder =
    read(error, 'code') === RATE_LIMITED ? error : read(read(error, 'data'), 'response_metadata');
  return Number(read(holder, 'retryAfter')) * 1000;
}
