import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import { defer, mergeMap, of, throwError, timer } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, boom, circuitWith, outcomeOf, sleep } from '../support/calls.js';
import { lengthOf } from '../support/length.js';

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const time = fc.constantFrom(0, 1, 10, 20, 50, 120);
const small = fc.integer({ min: 1, max: 3 });

const circuits = fc.record({
  failureThreshold: small,
  halfOpenMaxCalls: small,
  openDuration: fc.constantFrom(5, 60),
  probeTimeout: fc.constant('1 day'),
  bulkhead: maybe(
    fc.record({ maxConcurrent: small, maxQueue: fc.nat(3), queueTimeout: fc.constant(30) }),
  ),
});

const calls = fc.record({
  gap: time,
  stream: fc.boolean(),
  nested: fc.boolean(),
  attempts: fc.array(
    fc.record({
      takes: time,
      ends: fc.constantFrom('value', 'error', 'throw', 'ignored', 'response'),
    }),
    { minLength: 3, maxLength: 3 },
  ),
  timeout: maybe(fc.constantFrom(10, 50)),
  retry: maybe(fc.record({ delay: time, jitter: fc.constant(false) })),
  fallback: maybe(
    fc.constantFrom(
      () => 'spare',
      () => Promise.reject(boom),
    ),
  ),
  abort: maybe(fc.record({ at: time, name: fc.constantFrom('AbortError', 'TimeoutError') })),
});

const ENDINGS = {
  value: () => 'ok',
  response: () => new Response('', { status: 503 }),
  error: () => Promise.reject(boom),
  ignored: () => Promise.reject(new DOMException('', 'AbortError')),
};

function start(circuit, { stream, nested, attempts, abort, timeout, retry, fallback }, seen) {
  const caller = new AbortController();
  if (abort) setTimeout(() => caller.abort(new DOMException('', abort.name)), abort.at);
  const options = { timeout, retry, fallback, signal: caller.signal };
  const call = { signal: caller.signal, answers: 0 };

  const inner = () => (seen.started++, sleep(5));
  const work = ({ attempt }): any => {
    seen.started++;
    const { takes, ends } = attempts[attempt - 1];
    if (ends === 'throw') throw boom;
    const finish = async () => (nested && (await circuit.execute(inner)), ENDINGS[ends]());
    if (!stream) return sleep(takes).then(finish);
    // Unsubscribing drops the promise, so it must not be one that rejects.
    const settled = () => finish().then(of, (error) => throwError(() => error));
    return timer(takes).pipe(
      mergeMap(() => defer(settled)),
      mergeMap((result: any) => result),
    );
  };
  const answered = () => call.answers++;
  if (stream) circuit.execute$(work, options).subscribe({ error: answered, complete: answered });
  else void outcomeOf(circuit.execute(work, options)).then(answered);
  return call;
}

// Vitest fails the run on any unhandled rejection.
test('under any mix of stages, every call settles once and leaves nothing behind', async () => {
  const { registry } = await circuitWith();
  let runs = 0;
  const property = fc.asyncProperty(
    circuits,
    fc.array(calls, { maxLength: 12, size: 'max' }),
    async (options: any, plans: any[]) => {
      const circuit = registry.getOrCreate(`run ${runs++}`, options);
      const seen = { started: 0 };
      const made: any[] = [];
      for (const plan of plans) {
        if (plan.gap) await tick(plan.gap);
        made.push(start(circuit, plan, seen));
      }
      await tick(2000);

      expect(made.map((call) => call.answers)).toEqual(plans.map(() => 1));
      expect(made.flatMap((call) => getEventListeners(call.signal, 'abort'))).toEqual([]);
      expect(vi.getTimerCount()).toBe(0);
      const { totals, bulkhead = { active: 0, queued: 0 }, state } = circuit.snapshot();
      expect(bulkhead).toEqual({ active: 0, queued: 0 });
      expect(totals.successes + totals.failures + totals.ignored).toBe(seen.started);

      circuit.configure({ bulkhead: false });
      const passed = [1, 2, 3, 4].filter(() => begin(circuit).started);
      expect(passed).toHaveLength(state === 'closed' ? 4 : options.halfOpenMaxCalls);
    },
  );
  await fc.assert(property, { seed: 20_261_225, numRuns: lengthOf({ short: 100, full: 400 }) });

  const reached = (total) => registry.list().some(({ totals }) => totals[total] > 0);
  expect(['ignored', 'refused', 'timeouts', 'retries', 'fallbacks'].every(reached)).toBe(true);
});
