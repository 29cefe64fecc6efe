import { type Fields, isNamed, type Verdict } from '../verdict.js';

const CODES = new Set<unknown>([
  'EAI_AGAIN',
  'ECONNREFUSED',
  'ECONNRESET',
  'EHOSTDOWN',
  'EHOSTUNREACH',
  'ENETDOWN',
  'ENETUNREACH',
  'ENOTFOUND',
  'EPIPE',
  'EPROTO',
  'ESOCKET', // mssql, nodemailer
  'P1001', // Prisma
  'P1017',
  'PROTOCOL_CONNECTION_LOST', // mysql2
  'UND_ERR_SOCKET',
]);

const NAMES = new Set([
  'MaxRetriesPerRequestError', // ioredis
  'MongoNetworkError',
  'MongoServerSelectionError',
  'MongooseServerSelectionError',
  'SocketClosedUnexpectedlyError', // node-redis
]);

const MESSAGES = new Set<unknown>([
  'Connection is closed.', // ioredis
  'Connection terminated unexpectedly', // pg
]);

/** A host that cannot be reached, or a connection that broke. */
export function network(error: Fields): Verdict | undefined {
  const known =
    CODES.has(error.code ?? error.errorCode) ||
    isNamed(error, NAMES) ||
    MESSAGES.has(error.message);
  return known ? 'failure' : undefined;
}
