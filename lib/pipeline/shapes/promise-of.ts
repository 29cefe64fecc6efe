import type { AttemptFacts, Work } from '../contracts.js';

/**
 * Runs the work. Whatever it returns or throws comes as a promise. A query builder starts its work
 * in `then()`, which is thereby called in the same async context.
 */
export function promiseOf(work: Pick<Work, 'run'>, attempt: AttemptFacts): Promise<unknown> {
  try {
    return Promise.resolve(work.run(attempt));
  } catch (error) {
    return Promise.reject(error);
  }
}
