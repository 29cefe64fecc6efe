import type { AttemptFacts, Work } from '../contracts.js';

/** Runs the work. Whatever it returns or throws comes as a promise. */
export function promiseOf(work: Work, attempt: AttemptFacts): Promise<unknown> {
  try {
    return Promise.resolve(work.run(attempt));
  } catch (error) {
    return Promise.reject(error);
  }
}
