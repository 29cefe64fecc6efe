import { read } from './causes.js';

/** As in `ETIMEDOUT`, `UND_ERR_HEADERS_TIMEOUT`, `KnexTimeoutError` and `app/network-timeout`. */
const SAYS_TIMEOUT = /timed?[_-]?out|deadline[_-]?exceeded|MaxTimeMSExpired/i;

const CODES = new Set<unknown>([
  'ECONNABORTED', // axios
  'P1002', // Prisma: connecting
  'P1008', // Prisma: a query
  'P2024', // Prisma: its pool
]);

/** Of clients that give a timeout no name or code of its own. */
const MESSAGES = [
  /^(timeout exceeded when trying to connect|Query read timeout|timeout expired)$/, // pg
  /^Connection terminated due to connection timeout$/,
  /canceling statement due to (statement|lock) timeout/, // PostgreSQL, also as Prisma quotes it
  /^Command timed out$/, // ioredis
];

/** Whether this error itself, and not one that it wraps, says that time ran out. */
export function isTimeout(error: unknown): boolean {
  const [code, message] = [read(error, 'code'), read(error, 'message')];
  const labels = [
    code,
    read(error, 'name'),
    read(read(error, 'constructor'), 'name'),
    read(error, 'codeName'), // MongoDB
  ];
  return (
    CODES.has(code) ||
    labels.some((label) => typeof label === 'string' && SAYS_TIMEOUT.test(label)) ||
    (typeof message === 'string' && MESSAGES.some((known) => known.test(message)))
  );
}
