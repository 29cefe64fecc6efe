import { FailedResultError } from 'nestjs-circuit-breaker';
import { expect } from 'vitest';
import { failureKindOf } from '../../lib/classify/classify.js';
import { bootBlindToStalls } from '../support/app.js';
import { outcomeOf } from '../support/calls.js';

/** Runs some work in a new circuit, and tells what came of it. */
export async function judge() {
  const { registry } = await bootBlindToStalls();
  const fresh = (options = {}) => registry.getOrCreate(`${registry.list().length}`, options);

  async function run(work, options?) {
    const circuit = fresh(options);
    let threw = false;
    const answer = await circuit.execute(work).catch((error) => ((threw = true), error));
    const { totals, lastFailure } = circuit.snapshot();
    const { successes, failures, ignored } = totals;
    const outcome =
      'success'.repeat(successes) + 'failure'.repeat(failures) + 'ignored'.repeat(ignored);
    const error = threw ? answer : new FailedResultError('', { result: answer });
    const kind = failures ? failureKindOf(error) : undefined;
    return { outcome, kind, threw, answer, lastFailure };
  }

  /** Each piece of work must throw, or "success" would prove nothing. */
  async function expectThrown(outcome, cases: Record<string, () => unknown>) {
    for (const [name, work] of Object.entries(cases)) {
      const { answer, ...got } = await run(work);
      expect.soft(got, `${name}: ${answer?.message}`).toMatchObject({ outcome, threw: true });
    }
  }

  /** A conflict is ignored, but unlike other ignored errors it gets the fallback. */
  async function expectConflict(cases: Record<string, () => unknown>) {
    for (const [name, work] of Object.entries(cases)) {
      const circuit = fresh();
      const answer = await outcomeOf(circuit.execute(work, { fallback: () => 'fallback' }));
      expect.soft([answer, circuit.snapshot().totals.ignored], name).toEqual(['fallback', 1]);
    }
  }

  /** The wait before a retry: 1 if nothing is asked for, and 'never' if there is no retry. */
  async function waitAfter(work) {
    const retry = { attempts: 2, delay: 1, maxDelay: '1h', jitter: false };
    const circuit = fresh({ retry });
    const caller = new AbortController();
    let wait: unknown = 'never';
    const watching = registry.events$.subscribe((event) => {
      if (event.type !== 'retry') return;
      wait = event.delayMs;
      queueMicrotask(() => caller.abort());
    });
    await outcomeOf(circuit.execute(work, { signal: caller.signal }));
    watching.unsubscribe();
    return wait;
  }
  return { run, expectThrown, expectConflict, waitAfter, fresh, registry };
}

export const throwing = (error) => () => Promise.reject(error);
