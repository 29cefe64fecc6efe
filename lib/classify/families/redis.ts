import { partsOf } from '../causes.js';
import { type Fields, isNamed, type Judge, type Verdict } from '../verdict.js';

/** Of ioredis, and of node-redis. */
const REPLIES = new Set(['ReplyError', 'ErrorReply', 'SimpleError', 'BlobError']);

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
  const { errorIndexes, replies } = error as { errorIndexes?: number[]; replies?: unknown[] };
  if (errorIndexes) return judge(errorIndexes.map((index) => replies?.[index]));
  // node-redis has the same class for a connection that was lost after a WATCH.
  if (error.constructor?.name === 'WatchError') {
    return String(error.message).includes('watched keys') ? 'success' : 'failure';
  }
  if (!isNamed(error, REPLIES)) return undefined;
  if (REFUSALS.some((refusal) => refusal.test(String(error.message)))) return 'success';
  // A transaction of ioredis is judged by the errors of its commands.
  return partsOf(error).length > 0 ? undefined : 'failure';
}
