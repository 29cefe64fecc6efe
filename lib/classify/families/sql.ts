import { isNamed, type Verdict } from '../verdict.js';

interface Fields {
  name?: unknown;
  code?: unknown;
  sqlState?: unknown;
  routine?: unknown;
  meta?: { code?: unknown; driverAdapterError?: { cause?: { originalCode?: unknown } } };
}

/** SQLSTATE's classes for bad data and for constraints, and SQLite's codes for the same. */
const CLASSES = /^(2[23][0-9A-Z]{3}|SQLITE_(CONSTRAINT\w*|MISMATCH|TOOBIG))$/;

const CODES = new Set<unknown>([
  // SQLSTATE
  '02000', // no data
  '21000', // more than one row
  '44000', // a view's check option
  '45000', // SIGNAL
  'P0001', // RAISE
  'P0002', // no row for INTO STRICT
  'P0003', // several rows for INTO STRICT
  // MySQL, where its SQLSTATE is only the general one
  'ER_CANNOT_CONVERT_STRING',
  'ER_CHECK_CONSTRAINT_VIOLATED',
  'ER_IMPOSSIBLE_STRING_CONVERSION',
  'ER_NO_DEFAULT_FOR_FIELD',
  'ER_TRUNCATED_WRONG_VALUE_FOR_FIELD',
  'ER_WRONG_VALUE',
  'ER_WRONG_VALUE_FOR_TYPE',
  'WARN_DATA_TRUNCATED',
]);

/** Prisma's codes for a value that does not fit, a broken constraint and a missing record. */
const PRISMA = /^P20(0[0-7]|1[1-5]|1[7-9]|20|23|25|33)$/;

/** What an ORM finds by itself. Its other errors wrap the driver's. */
const NAMES = new Set([
  // TypeORM
  'EntityNotFoundError',
  'EntityPropertyNotFoundError',
  'OptimisticLockVersionMismatchError',
  'UpdateValuesMissingError',
  // Sequelize
  'SequelizeBulkRecordError',
  'SequelizeEmptyResultError',
  'SequelizeOptimisticLockError',
  'SequelizeValidationError',
  // Prisma
  'PrismaClientValidationError',
  // Drizzle's `tx.rollback()`
  'TransactionRollbackError',
]);

/** PostgreSQL's answer to any statement after the one that failed, which has been counted. */
const IN_FAILED_TRANSACTION = '25P02';

const refusesData = (code: unknown): boolean =>
  typeof code === 'string' && (CODES.has(code) || CLASSES.test(code) || PRISMA.test(code));

/** A database that refuses the data, or finds no row, is working. */
export function sql(error: Fields): Verdict | undefined {
  // Prisma keeps the database's own code in `meta`.
  const { code, sqlState, meta } = error;
  const codes = [code, sqlState, meta?.code, meta?.driverAdapterError?.cause?.originalCode];
  if (codes.includes(IN_FAILED_TRANSACTION)) return 'ignored';
  // A RAISE can name any code.
  const raised = error.routine === 'exec_stmt_raise';
  return raised || codes.some(refusesData) || isNamed(error, NAMES) ? 'success' : undefined;
}
