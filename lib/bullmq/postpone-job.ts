import { DelayedError, type Job } from 'bullmq';
import type { CircuitError } from '../errors.js';
import { postpone, unstartedCallOf } from '../nest/jobs/postpone.js';
import { concurrencyOf } from '../nest/jobs/worker.js';
import { placeOf } from '../options/values.js';
import { postponingFallbacks } from '../policies/fallback.js';

/**
 * A `fallback` that does for any method of a job what a processor's `process` gets with no option.
 * If the call was refused before its method ran at all, the job moves to the delayed set and uses
 * none of its attempts. Otherwise the real error is thrown on, and the job's own `attempts` decide.
 */
export async function postponeJob(error: unknown, job: Job): Promise<never> {
  const call = unstartedCallOf(error);
  if (typeof job?.moveToDelayed !== 'function') {
    throw new TypeError(
      `${placeOf(call.circuit.name)}: postponeJob was given no BullMQ job. ` +
        'As a fallback, it needs a method whose first argument is the job.',
      { cause: error },
    );
  }
  await postpone(job, call, error as CircuitError);
  throw new DelayedError();
}

postponingFallbacks.set(postponeJob, concurrencyOf);
