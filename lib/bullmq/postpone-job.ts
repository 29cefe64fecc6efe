import { DelayedError, type Job } from 'bullmq';
import { placeOf } from '../options/values.js';
import { refusedCallOf } from '../pipeline/refused-calls.js';
import { postponingFallbacks } from '../policies/fallback.js';
import { delayFor } from './delay.js';

/**
 * A `fallback` for a BullMQ processor. If the call was refused before its method ran at all, the
 * job moves to the delayed set and uses none of its attempts. Once the method has run, the job may
 * have had effects, so the real error is thrown on and the job's own `attempts` decide.
 */
export async function postponeJob(error: unknown, job: Job): Promise<never> {
  const call = refusedCallOf(error);
  if (!call) throw error;
  const { cause, retryAfterMs } = error as { cause: unknown; retryAfterMs?: number };
  if (call.hasRun) throw cause;
  if (typeof job?.moveToDelayed !== 'function') {
    throw new TypeError(
      `${placeOf(call.circuit.name)}: postponeJob was given no BullMQ job. ` +
        'As a fallback, it needs a method whose first argument is the job.',
      { cause: error },
    );
  }
  await job.moveToDelayed(Date.now() + delayFor(job, call.circuit, retryAfterMs), job.token);
  throw new DelayedError();
}

postponingFallbacks.add(postponeJob);
