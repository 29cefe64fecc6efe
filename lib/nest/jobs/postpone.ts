// The main entry must load without bullmq, so this folder uses only its types.
import type { Job } from 'bullmq';
import { type CircuitError, isRefusal } from '../../errors.js';
import { postponingFallbacks, type RefusedCall, refusedCallOf } from '../../policies/fallback.js';
import { delayFor } from './delay.js';
import { QueueKeys, type TickOptions } from './queue-keys.js';
import { concurrencyOf } from './worker.js';

/** A worker knows its control errors by their names, and BullMQ 5.0 a delay by its message. */
const controlError = (name: string, message: string, cause?: unknown): Error =>
  Object.assign(new Error(message, { cause }), { name });

/**
 * The call that a fallback's error refused before its method ran at all. Once the method has run,
 * the job may have had effects, so this throws the real error and the job's own `attempts` decide.
 */
export function unstartedCallOf(error: unknown): RefusedCall {
  const call = refusedCallOf(error);
  if (!call) throw error;
  if (call.hasRun) throw (error as CircuitError).cause;
  return call;
}

/** Moves the job to the delayed set, which uses none of its attempts. */
export async function postpone(job: Job, call: RefusedCall, refusal: CircuitError): Promise<void> {
  const dueAt = Date.now() + delayFor(job, call.circuit, refusal.retryAfterMs);
  const keys = await QueueKeys.of(job);
  // Without the refund others' jobs are later, which is no reason to fail this one.
  await keys?.refundLimiter().catch(() => {});
  if (keys && job.repeatJobKey) {
    // Ticks would pile up through an outage. But of a series with a limit, each one counts.
    const isLimited = (job.opts as TickOptions).repeat?.limit !== undefined;
    if (!isLimited && (await keys.nextTickAt()) <= dueAt) {
      const message = `${refusal.message}, so this run is left to the next tick`;
      throw controlError('UnrecoverableError', message, refusal);
    }
    await keys.scheduleNoMoreTicks();
  }
  await job.moveToDelayed(dueAt, job.token);
}

async function postponeWorkersJob(error: unknown, job?: Job): Promise<never> {
  const call = unstartedCallOf(error);
  // Only a worker's job has a token. Anyone else who calls `process` gets the refusal.
  if (!job?.token) throw error;
  await postpone(job, call, error as CircuitError);
  throw controlError('DelayedError', 'DelayedError');
}

postponingFallbacks.set(postponeWorkersJob, concurrencyOf);

/** For a processor's `process` that names no fallback. A failure stays just what it was. */
export const POSTPONING = { fallback: postponeWorkersJob, fallbackIf: isRefusal };
