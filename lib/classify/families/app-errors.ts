import { HttpException } from '@nestjs/common';
import { CallTimeoutError, FailedResultError, isRefusal } from '../../errors.js';
import { isObject } from '../causes.js';
import { type Fields, isFailure, type Judge, type Verdict, verdictOfStatus } from '../verdict.js';
import { statusOfMessage } from './rpc.js';

/** What the app itself throws to answer its own caller, and this library's errors. */
export function appErrors(error: object, judge: Judge): Verdict | undefined {
  if (isRefusal(error)) return 'refused';
  if (error instanceof CallTimeoutError) return 'timeout';
  if (error instanceof FailedResultError) return ofFailedResult(judge(error.result));
  if (error instanceof HttpException) return ofAnswer(error.getStatus(), error.cause, judge);
  return ofOtherTransport(error as Fields, judge);
}

function ofOtherTransport(error: Fields, judge: Judge): Verdict | undefined {
  // RpcException and WsException, or GrpcException.
  if (typeof error.getError === 'function' && (error.initMessage ?? error.getCode)) {
    const answer = (error.getError as () => unknown)();
    // Kafka's request for a redelivery gives itself.
    if (answer === error) return 'failure';
    if (answer instanceof Error) return judge(answer) ?? 'failure';
    return ofAnswer(
      isObject(answer) ? statusOfMessage(answer as Fields) : undefined,
      error.cause,
      judge,
    );
  }
  // One with a path has been through a server.
  if (error[Symbol.toStringTag] === 'GraphQLError' && !error.path) {
    return ofAnswer(statusOfMessage(error), error.originalError ?? error.cause, judge);
  }
  return undefined;
}

function ofAnswer(status: number | undefined, cause: unknown, judge: Judge): Verdict {
  // With no status it is meant for the caller, unless it only passes on another error.
  if (status === undefined) return cause ? (judge(cause) ?? 'failure') : 'ignored';
  if (status < 400) return verdictOfStatus(status) ?? 'failure';
  // Apps answer with a 5xx for whatever went wrong, a dependency's 404 included.
  if (status >= 500) return judge(cause) ?? verdictOfStatus(status)!;
  // With no failure behind it, this may be the app's own throttler.
  const behind = status === 408 || status === 429 ? judge(cause) : undefined;
  return isFailure(behind) ? behind : 'ignored';
}

/** A classifier may have called it a failure, whatever the rules say. */
const ofFailedResult = (inner: Verdict | undefined): Verdict =>
  isFailure(inner) || inner === 'retryable' ? inner : 'failure';
