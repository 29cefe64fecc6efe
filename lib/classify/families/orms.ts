import { isNamed } from '../family.js';
import type { Verdict } from '../verdict.js';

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

/** What an ORM finds by itself: no row, invalid data, a stale version. Other errors are the driver's. */
export function orms(error: { name?: unknown; getEntity?: unknown }): Verdict | undefined {
  return isNamed(error, error.getEntity ? MIKRO_ORM : NAMES) ? 'success' : undefined;
}
