import { HttpException } from '@nestjs/common';
import type { Outcome } from '../options/options.js';
import { isRefusal } from '../errors.js';
import { causesOf, read } from './causes.js';
import { isResponse } from './response.js';

export { causesOf };

/** The fields by which clients and drivers say what went wrong. */
interface ErrorFields {
  name?: unknown;
  code?: unknown;
  details?: unknown;
  sqlState?: unknown;
  status?: unknown;
  statusCode?: unknown;
  response?: ErrorFields;
  cause?: ErrorFields;
  original?: ErrorFields;
  config?: { signal?: { reason?: ErrorFields } };
}

const GRPC_CANCELLED = 1;
/** The gRPC codes that map to an HTTP 4xx other than 408 and 429. */
const GRPC_CALLER_MISTAKES = new Set<unknown>([3, 5, 6, 7, 9, 10, 11, 16]);
/** Mongo's duplicate key, and Prisma's unique constraint and missing record. */
const DATA_REFUSALS = new Set<unknown>([11000, 'P2002', 'P2025']);
/** SQLSTATE classes 22 (bad data) and 23 (constraint violation). */
const SQL_DATA_REFUSAL = /^2[23][0-9A-Z]{3}$/;

const isOverloaded = (status: number): boolean => status === 408 || status === 429;

const isClientStatus = (status: unknown): status is number =>
  typeof status === 'number' && status >= 400 && status < 500;

export const isOutcome = (value: unknown): value is Outcome =>
  value === 'success' || value === 'failure' || value === 'ignored';

export const isTimeoutReason = (reason: unknown): boolean =>
  ['TimeoutError', 'CallTimeoutError'].includes((reason as Error | undefined)?.name as string);

/** Whether a thrown error or returned response says "too many requests". */
export const isThrottling = (failure: unknown): boolean =>
  [...causesOf(failure)].some((cause) => read(cause, 'status') === 429);

export function classifyResult(result: unknown): Outcome {
  try {
    const failed = isResponse(result) && (result.status >= 500 || isOverloaded(result.status));
    return failed ? 'failure' : 'success';
  } catch {
    return 'success';
  }
}

export function classifyError(thrown: unknown): Outcome {
  try {
    return verdictOf(thrown);
  } catch {
    return 'failure';
  }
}

function verdictOf(thrown: unknown): Outcome {
  if (thrown instanceof HttpException) {
    return isRefusal(thrown) || isClientStatus(thrown.getStatus()) ? 'ignored' : 'failure';
  }
  const error = Object(thrown) as ErrorFields;
  if (error.name === 'AbortError' || error.code === 'ERR_CANCELED') {
    return isTimeoutReason(error.cause ?? error.config?.signal?.reason) ? 'failure' : 'ignored';
  }
  // Mongo and DOM errors have small numeric codes too, but no details.
  if (typeof error.code === 'number' && typeof error.details === 'string') {
    if (error.code === GRPC_CANCELLED) return 'ignored';
    if (GRPC_CALLER_MISTAKES.has(error.code)) return 'success';
  }
  // Some ORMs wrap the driver's error.
  if ([error, error.cause, error.original].some(isDataRefusal)) return 'success';

  const { status, statusCode, response } = error;
  const answered = [response?.status, response?.statusCode, status, statusCode].find(
    isClientStatus,
  );
  return answered && !isOverloaded(answered) ? 'success' : 'failure';
}

function isDataRefusal(error: ErrorFields | undefined): boolean {
  const state = error?.sqlState ?? error?.code;
  return DATA_REFUSALS.has(state) || (typeof state === 'string' && SQL_DATA_REFUSAL.test(state));
}
