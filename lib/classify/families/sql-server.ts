import type { Fields, Verdict } from '../verdict.js';

const BAD_DATA = new Set(
  [
    [515, 547, 550, 2601, 2627], // NULL, a constraint, a view's check option, a duplicate
    [234, 237, 292, 1946, 2628, 8152], // too long
    [220, 232, 236, 244, 248, 294, 298, 517, 535, 8115, 8134], // overflow, division by zero
    [210, 235, 241, 242, 245, 289, 293, 295, 296, 8114, 8169, 13_609], // a value that cannot be converted
    [127, 1014, 10_742, 10_744], // a bad TOP, OFFSET or FETCH
    [7626, 7630, 7632, 7645], // a bad full-text search
    512, // more than one row
    537, // a bad length for SUBSTRING
    3609, // a trigger rolled back
    8003, // too many parameters
  ].flat(),
);
/** Numbers from here on are the app's own, from THROW or RAISERROR. */
const FIRST_USER_ERROR = 50_000;
/** A higher severity is a fault of the server or its resources. */
const MAX_USER_SEVERITY = 16;
const IN_FAILED_TRANSACTION = 3930;

const CONFLICTS = new Set(
  [
    1205, // a deadlock
    [3960, 3961], // under snapshot isolation
    [41_301, 41_302, 41_305, 41_325], // in a memory-optimized table
  ].flat(),
);

/** The driver refuses a parameter, or the caller cancels. */
const NOT_SENT = new Set<unknown>(['EARGS', 'ECANCEL', 'EDUPEPARAM', 'EINJECT', 'EPARAM']);

/** mssql and tedious. SQL Server has numbers in place of SQLSTATE. */
export function sqlServer({ code, number, class: severity }: Fields): Verdict | undefined {
  if (NOT_SENT.has(code)) return 'ignored';
  if (code !== 'EREQUEST' || typeof number !== 'number') return undefined;
  if (number === IN_FAILED_TRANSACTION) return 'aftermath';
  if (CONFLICTS.has(number)) return 'retryable';
  const thrownByApp = number >= FIRST_USER_ERROR && Number(severity) <= MAX_USER_SEVERITY;
  return thrownByApp || BAD_DATA.has(number) ? 'success' : 'failure';
}
