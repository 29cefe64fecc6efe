import { isNamed, type Judge, type Verdict } from '../verdict.js';

interface Fields {
  name?: unknown;
  message?: unknown;
  replies?: unknown[];
  errorIndexes?: number[];
}

/** Of ioredis, and of node-redis. */
const REPLIES = new Set(['ReplyError', 'ErrorReply', 'SimpleError']);

/** Redis has no codes, and `ERR` also starts "max number of clients reached". */
const REFUSALS = [
  /^(WRONGTYPE|NOSCRIPT|NOGROUP|BUSYGROUP|BUSYKEY) /,
  /^ERR (no such key|syntax error|wrong number of arguments|string exceeds|The ID specified)/,
  /^ERR invalid (expire time|cursor|longitude|stream ID)/i,
  /^ERR [\w ]*(is not an? |not valid|out of range|would overflow|would produce NaN)/,
];

/** A Redis that refuses a command for its key or its arguments is working. */
export function redis(error: Fields, judge: Judge): Verdict | undefined {
  // A transaction of node-redis.
  if (error.errorIndexes) return judge(error.errorIndexes.map((index) => error.replies?.[index]));
  if (!isNamed(error, REPLIES)) return undefined;
  return REFUSALS.some((refusal) => refusal.test(String(error.message))) ? 'success' : undefined;
}
