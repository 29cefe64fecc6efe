import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import { defer, lastValueFrom } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { circuitWith, outcomeOf, sleep } from '../support/calls.js';
import { totalsOf } from '../support/services.js';

const time = fc.constantFrom(0, 1, 10, 20, 50, 120);
const some = (fields) => fc.record(fields, { requiredKeys: [] });

const circuits = fc.record({
  failureThreshold: fc.constantFrom(2, 1000),
  openDuration: fc.constant(40),
  retryBudget: fc.constant(false),
  rateLimit: fc.constantFrom(false, false, { limit: 4, per: 50 }),
  bulkhead: fc.record({
    maxConcurrent: fc.integer({ min: 1, max: 3 }),
    maxQueue: fc.nat(3),
    queueTimeout: fc.constant(60),
  }),
});

const callsOf = (depth) =>
  fc.array(
    fc.record({
      gap: time,
      shape: fc.constantFrom('promise', 'observable', 'stream'),
      takes: time,
      fails: fc.constantFrom(false, false, true),
      abort: fc.option(
        fc.record({ at: time, name: fc.constantFrom('AbortError', 'TimeoutError') }),
        { freq: 2 },
      ),
      options: some({
        timeout: fc.constantFrom(15, 100),
        retry: fc.record({ attempts: fc.constant(2), delay: time, jitter: fc.constant(false) }),
        hedge: fc.record({ delay: fc.constantFrom(5, 30) }),
        maxWait: fc.constantFrom(20, 200),
        cooperative: fc.boolean(),
        idleTimeout: fc.constant(30),
        fallback: fc.constant(() => 'spare'),
      }),
      inner: depth > 0 ? callsOf(depth - 1) : fc.constant([]),
    }),
    { maxLength: depth === 2 ? 6 : 2, size: 'max' },
  );

const SHAPES = {
  promise: (circuit, work, options) => circuit.execute(work, options),
  observable: (circuit, work, options) =>
    lastValueFrom(circuit.execute$((context) => defer(() => work(context)), options)),
  async stream(circuit, work, options) {
    const items = async function* (context) {
      yield await work(context);
      yield await sleep(5);
    };
    for await (const _ of circuit.stream(items, options));
  },
};

/** Plays a tree of calls, and notes what must never happen. */
class Play {
  started = 0;
  neverStarted = 0;
  unanswered = 0;
  working = 0;
  mostWorking = 0;
  startedAfterCancellation = 0;
  ownErrors = 0;
  signals: AbortSignal[] = [];

  constructor(private readonly circuit) {}

  async call(plan, enclosing = () => false) {
    const caller = new AbortController();
    const { abort, shape } = plan;
    const options = plan.options.cooperative ? { ...plan.options, hedge: false } : plan.options;
    if (abort) setTimeout(() => caller.abort(new DOMException('', abort.name)), abort.at);
    this.signals.push(caller.signal);
    // What is begun after a cancellation has been delivered runs as its own.
    const adopted = !enclosing();
    let attempts = 0;
    const work = (context) => {
      attempts++;
      if (caller.signal.aborted || (adopted && enclosing())) this.startedAfterCancellation++;
      return this.work(plan, context);
    };
    this.unanswered++;
    try {
      return await SHAPES[shape](this.circuit, work, { ...options, signal: caller.signal });
    } finally {
      this.unanswered--;
      if (attempts === 0) this.neverStarted++;
    }
  }

  private async work({ takes, fails, inner, shape }, context) {
    this.started++;
    // An Observable's slot is free once it is unsubscribed, whatever its promise goes on to do.
    const weight = Number(shape !== 'observable' && inner.length === 0);
    this.mostWorking = Math.max(this.mostWorking, (this.working += weight));
    await sleep(takes);
    this.working -= weight;
    // Asking for the signal would deliver the cancellation, so only some do.
    const cancelled = () => takes === 10 && context.signal.aborted;
    await Promise.all(inner.map((plan) => this.call(plan, cancelled)));
    if (fails) throw new Error(`error ${++this.ownErrors}`);
  }
}

test('under any nesting of any policies, the rules of cancellation and blame hold', async () => {
  const { registry } = await circuitWith();
  const heard = new Set();
  registry.events$.subscribe((event: any) => heard.add(event.reason ?? event.type));
  let runs = 0;
  const property = fc.asyncProperty(circuits, callsOf(2), async (options: any, plans: any[]) => {
    const circuit = registry.getOrCreate(`run ${runs++}`, options);
    const play = new Play(circuit);
    for (const plan of plans) {
      if (plan.gap) await tick(plan.gap);
      void outcomeOf(play.call(plan));
    }
    await tick(20_000);

    const { successes, failures, ignored, refused, timeouts } = totalsOf(circuit);
    expect([play.unanswered, play.startedAfterCancellation, vi.getTimerCount()]).toEqual([0, 0, 0]);
    expect(play.mostWorking).toBeLessThanOrEqual(options.bulkhead.maxConcurrent);
    expect(circuit.snapshot().bulkhead).toEqual({ active: 0, queued: 0 });
    expect(successes + failures + ignored).toBe(play.started);
    expect(refused).toBeGreaterThanOrEqual(play.neverStarted);
    const deadlines = play.signals.filter(({ reason }) => reason?.name === 'TimeoutError');
    expect(failures).toBeLessThanOrEqual(play.ownErrors + timeouts + deadlines.length);
    expect(play.signals.every((signal) => getEventListeners(signal, 'abort').length <= 1)).toBe(
      true,
    );
  });
  await fc.assert(property, { seed: 20_261_226, numRuns: Number(process.env.RUNS ?? 150) });
  const reached = [
    'open',
    'bulkhead',
    'rate-limit',
    'cancelled',
    'timeout',
    'retry',
    'hedge',
    'fallback',
  ];
  expect([...heard]).toEqual(expect.arrayContaining(reached));
});
