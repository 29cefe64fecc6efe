import type { Verdict } from '../verdict.js';

interface Fields {
  errno?: unknown;
  errcode?: unknown;
  message?: unknown;
  severity?: unknown;
  code?: unknown;
  sqlState?: unknown;
  routine?: unknown;
  meta?: { code?: unknown; driverAdapterError?: { cause?: { originalCode?: unknown } } };
}

/** SQLSTATE's classes for bad data and for constraints, and SQLite's codes for the same. */
const CLASSES = /^(2[23][0-9A-Z]{3}|SQLITE_(CONSTRAINT\w*|MISMATCH|RANGE|TOOBIG))$/;

const CODES = new Set<unknown>([
  // SQLSTATE
  '02000', // no data
  '21000', // more than one row
  '44000', // a view's check option
  '45000', // SIGNAL
  'P0001', // RAISE
  'P0002', // no row for INTO STRICT
  'P0003', // several rows for INTO STRICT
  // MySQL and MariaDB, where the SQLSTATE does not tell
  'ER_BAD_DATA',
  'ER_CANNOT_CONVERT_CHARACTER',
  'ER_CANNOT_CONVERT_STRING',
  'ER_CANT_AGGREGATE_2COLLATIONS',
  'ER_CHECK_CONSTRAINT_VIOLATED',
  'ER_IMPOSSIBLE_STRING_CONVERSION',
  'ER_INVALID_CHARACTER_STRING',
  'ER_INVALID_JSON_PATH',
  'ER_NET_PACKET_TOO_LARGE',
  'ER_NO_DEFAULT_FOR_FIELD',
  'ER_NO_DEFAULT_FOR_VIEW_FIELD',
  'ER_NO_PARTITION_FOR_GIVEN_VALUE',
  'ER_REGEXP_ERROR',
  'ER_SIGNAL_EXCEPTION',
  'ER_TOO_MANY_ROWS',
  'ER_TRUNCATED_WRONG_VALUE_FOR_FIELD',
  'ER_VIEW_CHECK_FAILED',
  'ER_WRONG_VALUE',
  'ER_WRONG_VALUE_FOR_TYPE',
  'WARN_DATA_TRUNCATED',
  // MariaDB's connector, before it sends anything
  'ER_MAX_ALLOWED_PACKET',
  'ER_MISSING_PARAMETER',
  'ER_PARAMETER_UNDEFINED',
  'ER_PLACEHOLDER_UNDEFINED',
]);

/** Prisma's codes for a value that does not fit, a broken constraint and a missing record. */
const PRISMA = /^P20(0[0-7]|1[1-5]|1[7-9]|20|23|25|33)$/;

/** PostgreSQL's answer to any statement after the one that failed, which has been counted. */
const IN_FAILED_TRANSACTION = '25P02';

/** A sequence that has run out is reported as bad data, though every insert now fails. */
const POSTGRES_SEQUENCE_EXHAUSTED = '2200H';
const MYSQL_AUTO_INCREMENT_EXHAUSTED = 167;

/** `node:sqlite` has numbers for SQLITE_TOOBIG, _CONSTRAINT, _MISMATCH and _RANGE, in the low byte. */
const SQLITE_NUMBERS = new Set([18, 19, 20, 25]);
/** Bad values for which SQLite and its drivers have no code of their own. */
const SQLITE_MESSAGES =
  /^((SQLITE_ERROR: )?(malformed JSON|integer overflow)$|Provided value cannot be bound to SQLite|BigInt value is too large to bind|SQLite3 can only bind)/;

const refusedBySqlite = ({ code, errcode, message }: Fields): boolean =>
  (code === 'ERR_SQLITE_ERROR' && SQLITE_NUMBERS.has(Number(errcode) % 256)) ||
  (typeof message === 'string' && SQLITE_MESSAGES.test(message));

const refusesData = (code: unknown): boolean =>
  typeof code === 'string' && (CODES.has(code) || CLASSES.test(code) || PRISMA.test(code));

/** A database that refuses the data, or finds no row, is working. */
export function sql(error: Fields): Verdict | undefined {
  // Prisma keeps the database's own code in `meta`.
  const { code, sqlState, meta } = error;
  const codes = [code, sqlState, meta?.code, meta?.driverAdapterError?.cause?.originalCode];
  if (codes.includes(IN_FAILED_TRANSACTION)) return 'ignored';
  if (codes.includes(POSTGRES_SEQUENCE_EXHAUSTED)) return 'failure';
  if (sqlState && error.errno === MYSQL_AUTO_INCREMENT_EXHAUSTED) return 'failure';
  // A RAISE can name any code.
  const raised = error.routine === 'exec_stmt_raise';
  if (raised || codes.some(refusesData) || refusedBySqlite(error)) return 'success';
  const fromDatabase = sqlState ?? (error.severity && error.routine);
  return fromDatabase ? 'failure' : undefined;
}
