import { type Fields, type Judge, type Verdict, verdictOfStatus } from '../verdict.js';
import { GRPC_CANCELLED, isBadMessage, statusOfMessage } from './rpc.js';

/** A stream that the server reset, and `AbortSignal.timeout()`, are reported as `canceled` too. */
const NOT_BY_THE_CALLER = /^http\/2 stream closed|aborted due to timeout$/;

/** connect-rpc, which has gRPC's codes. */
export function connect(error: Fields, judge: Judge): Verdict | undefined {
  const { name, code, rawMessage, cause } = error;
  if (name !== 'ConnectError') return undefined;
  if (code === GRPC_CANCELLED) {
    return judge(cause) ?? (NOT_BY_THE_CALLER.test(String(rawMessage)) ? 'failure' : 'ignored');
  }
  if (isBadMessage(code, rawMessage)) return 'ignored';
  // With a cause, the client chose the code itself: a reset connection gets `aborted`.
  return (cause ? judge(cause) : verdictOfStatus(statusOfMessage({ code }))) ?? 'failure';
}
