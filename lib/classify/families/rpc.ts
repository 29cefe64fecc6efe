import { HttpStatus } from '@nestjs/common';
import { read } from '../causes.js';
import { type Fields, type Verdict, verdictOfStatus } from '../verdict.js';

export const GRPC_CANCELLED = 1;
const GRPC_RESOURCE_EXHAUSTED = 8;
const GRPC_INTERNAL = 13;

/** The HTTP status for each code that is not one of `HttpStatus` already. */
const STATUSES = new Map<unknown, number>([
  // gRPC
  [2, 500], // UNKNOWN
  [3, 400], // INVALID_ARGUMENT
  [4, 504], // DEADLINE_EXCEEDED
  [5, 404], // NOT_FOUND
  [6, 409], // ALREADY_EXISTS
  [7, 403], // PERMISSION_DENIED
  [8, 429], // RESOURCE_EXHAUSTED
  [9, 400], // FAILED_PRECONDITION
  [10, 409], // ABORTED
  [11, 400], // OUT_OF_RANGE
  [12, 501], // UNIMPLEMENTED
  [13, 500], // INTERNAL
  [14, 503], // UNAVAILABLE
  [15, 500], // DATA_LOSS
  [16, 401], // UNAUTHENTICATED
  // GraphQL
  ['BAD_USER_INPUT', 400],
  ['GRAPHQL_PARSE_FAILED', 400],
  ['GRAPHQL_VALIDATION_FAILED', 400],
  ['OPERATION_RESOLUTION_FAILURE', 400],
  ['PERSISTED_QUERY_NOT_FOUND', 404],
  ['PERSISTED_QUERY_NOT_SUPPORTED', 400],
  ['UNAUTHENTICATED', 401],
  // This library in another service
  ['CIRCUIT_OPEN', 503],
  ['BULKHEAD_FULL', 503],
  ['THROTTLED', 429],
  ['TIMEOUT', 504],
  ['FAILED_RESULT', 502],
]);

/** The HTTP status that an error sent over gRPC, GraphQL or a Nest transport stands for. */
export function statusOfMessage(error: Fields): number | undefined {
  // Nest's answer to an exception that it did not expect.
  if (error.status === 'error' && error.message === 'Internal server error') return 500;
  // What `ValidationPipe` hands to its `exceptionFactory`.
  if (typeof error.property === 'string' && (error.constraints ?? error.children)) return 400;
  // Nest's Apollo driver sends a 404 as INTERNAL_SERVER_ERROR with a status, so that comes first.
  const { http, status, statusCode, code } = error.extensions ?? error;
  return [read(http, 'status'), status, statusCode, code].map(statusOfCode).find(Boolean);
}

function statusOfCode(code: unknown): number | undefined {
  const status =
    STATUSES.get(code) ?? (typeof code === 'string' ? HttpStatus[code as never] : code);
  return typeof status === 'number' && status >= 300 && status < 600 ? status : undefined;
}

/** As grpc-js, connect-rpc and the servers for Go, C++ and Java put it. */
const TOO_LARGE = /\bmessage\b.{0,60}\b(larger than|exceeds maximum size)/i;
const UNSERIALIZABLE = /^(Request message serialization failure:|serialize binary:|cannot encode )/;

/** One message that cannot be carried gets the same code as an overload, or as a crash. */
export const isBadMessage = (code: unknown, details: unknown): boolean =>
  (code === GRPC_RESOURCE_EXHAUSTED && TOO_LARGE.test(String(details))) ||
  (code === GRPC_INTERNAL && UNSERIALIZABLE.test(String(details)));

/** Answers that came through gRPC, `ClientProxy` or a GraphQL client. */
export function rpc(error: Fields): Verdict | undefined {
  // Mongo and DOM errors have small numeric codes too, but no details.
  const ofGrpc = typeof error.code === 'number' && typeof error.details === 'string';
  if (ofGrpc && error.code === GRPC_CANCELLED) {
    // grpc-js says this when the server, and not the caller, has reset the stream.
    return error.details === 'Call cancelled' ? 'failure' : 'ignored';
  }
  if (isBadMessage(error.code, error.details)) return 'ignored';
  // What was sent as JSON arrives as a plain object.
  const sent = error.constructor === Object && (error.message ?? error.property ?? error.status);
  return ofGrpc || sent || error.extensions ? verdictOfStatus(statusOfMessage(error)) : undefined;
}
