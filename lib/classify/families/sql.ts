import { read } from '../causes.js';
import type { Fields, Verdict } from '../verdict.js';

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

/** Another transaction was in the way. */
const CONFLICTS = new Set<unknown>([
  // SQLSTATE
  '40001', // a serialization failure, and MySQL's deadlock
  '40P01', // PostgreSQL's deadlock
  // MySQL and MariaDB
  'ER_CHECKREAD', // a write conflict under snapshot isolation
  'ER_LOCK_NOWAIT',
  'ER_LOCKING_SERVICE_DEADLOCK',
  'ER_TRANSACTION_ROLLBACK_DURING_COMMIT', // a write conflict in group replication
  'ER_USER_LOCK_DEADLOCK',
  'ER_XA_RBDEADLOCK',
  // Prisma and its driver adapters
  'P2034',
  'TransactionWriteConflict',
]);
const SQLITE_CONFLICTS = /^SQLITE_(BUSY|LOCKED)/;
/** The same as `node:sqlite` has them. */
const SQLITE_CONFLICT_NUMBERS = new Set([5, 6]);
/** For a raw query, Prisma gives MySQL's number, as a text, in place of the SQLSTATE. */
const MYSQL_CONFLICT_NUMBERS = new Set<unknown>(['1020', '1213']);
/** For `NOWAIT`, and for a `lock_timeout`, which has the routine of all interrupts. */
const POSTGRES_LOCKED = '55P03';

/** The answer to any statement after the one that failed. */
const IN_FAILED_TRANSACTION = new Set<unknown>(['25P02', 'ER_ROLLBACK_ONLY']);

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

function isConflict({ code, errcode, routine, meta }: Fields, codes: unknown[]): boolean {
  if (code === POSTGRES_LOCKED) return routine !== 'ProcessInterrupts';
  if (code === 'ERR_SQLITE_ERROR') return SQLITE_CONFLICT_NUMBERS.has(Number(errcode) % 256);
  return (
    codes.some((each) => CONFLICTS.has(each)) ||
    (meta !== undefined && codes.some((each) => MYSQL_CONFLICT_NUMBERS.has(each))) ||
    (typeof code === 'string' && SQLITE_CONFLICTS.test(code))
  );
}

/** A database that refuses the data, finds no row or breaks up a deadlock is working. */
export function sql(error: Fields): Verdict | undefined {
  const { code, sqlState, meta } = error;
  // Prisma keeps the database's own code in `meta`, or throws its adapter's error as it is.
  const ofAdapter = (read(read(meta, 'driverAdapterError'), 'cause') ?? error) as Fields;
  const codes = [code, sqlState, read(meta, 'code'), ofAdapter.originalCode, ofAdapter.kind];
  if (isConflict(error, codes)) return 'retryable';
  if (codes.some((each) => IN_FAILED_TRANSACTION.has(each))) return 'aftermath';
  if (codes.includes(POSTGRES_SEQUENCE_EXHAUSTED)) return 'failure';
  if (sqlState && error.errno === MYSQL_AUTO_INCREMENT_EXHAUSTED) return 'failure';
  // A RAISE can name any code.
  const raised = error.routine === 'exec_stmt_raise';
  if (raised || codes.some(refusesData) || refusedBySqlite(error)) return 'success';
  const fromDatabase = sqlState ?? ofAdapter.originalCode ?? (error.severity && error.routine);
  return fromDatabase ? 'failure' : undefined;
}
