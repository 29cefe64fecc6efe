import { type Fields, isNamed, type Judge, type Verdict } from '../verdict.js';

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
  // Kysely
  'NoResultError',
  // MikroORM
  'CheckConstraintViolationException',
  'ForeignKeyConstraintViolationException',
  'NotNullConstraintViolationException',
  'UniqueConstraintViolationException',
]);

/** Other libraries have these names too, but only MikroORM's errors have `getEntity`. */
const MIKRO_ORM = new Set([
  'CursorError',
  'NotFoundError',
  'OptimisticLockError',
  'ValidationError',
]);

/** Sequelize rolls back by itself after a deadlock in MySQL or MariaDB. */
const ROLLED_BACK = /^rollback has been called on this transaction/;

/** What an ORM finds by itself: no row, invalid data, a stale version. Other errors are the driver's. */
export function orms(error: Fields, judge: Judge): Verdict | undefined {
  if (error.name === 'DeadlockException') return 'retryable'; // MikroORM
  // Its name for SQLITE_BUSY.
  if (error.name === 'SequelizeTimeoutError') return judge(error.original);
  if (typeof error.message === 'string' && ROLLED_BACK.test(error.message)) return 'aftermath';
  return isNamed(error, error.getEntity ? MIKRO_ORM : NAMES) ? 'success' : undefined;
}
