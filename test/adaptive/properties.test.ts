import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { limitEvents } from '../support/adaptive.js';
import { circuitWith, never, outcomeOf } from '../support/calls.js';
import { httpError, load, server, unavailable, unevenGaps } from '../support/load.js';

const SEEDED = { seed: 11, numRuns: 20, endOnFailure: true };
const TIMEOUT = 1000;

const ERRORS = {
  unknown: () => new Error('down'),
  failure: () => unavailable,
  clientTimeout: () => httpError(504),
  throttled: () => httpError(429),
  comeBackSoon: () => httpError(429, { 'retry-after': '3' }),
  comeBackTomorrow: () => httpError(429, { 'retry-after': '86400' }),
  aborted: () => new DOMException('gone', 'AbortError'),
};

const gap = fc.oneof(fc.constant(0), fc.nat(30), fc.nat(20_000));
const runsOf = (record) =>
  fc
    .array(fc.tuple(fc.record(record), fc.integer({ min: 1, max: 20 })), {
      maxLength: 20,
      size: 'max',
    })
    .map((runs) => runs.flatMap(([call, times]) => Array.from({ length: times }, () => call)));

const trouble = runsOf({
  gap,
  ms: fc.oneof(fc.constantFrom(0, Infinity), fc.nat(1200)),
  error: fc.constantFrom(undefined, ...Object.keys(ERRORS)),
  timeout: fc.constantFrom(TIMEOUT, 50, false),
});

/** Gives each run of a property a new circuit, and a way to call it. */
async function circuits() {
  const { registry, events } = await circuitWith();
  let runs = 0;
  return (options = {}) => {
    vi.clearAllTimers();
    events.length = 0;
    const circuit = registry.getOrCreate(`run ${runs++}`, { adaptive: true, ...options });
    /** Returns whether the call was let through. */
    async function call({ gap: pause, ms, error, timeout }: any) {
      await vi.advanceTimersByTimeAsync(pause);
      let started = false;
      const answer = (resolve, reject) =>
        setTimeout(() => (error ? reject(ERRORS[error]()) : resolve()), ms);
      const work = () => ((started = true), ms === Infinity ? never() : new Promise(answer));
      void outcomeOf(circuit.execute(work, { timeout }));
      for (const value of Object.values(circuit.snapshot().limit ?? {})) {
        expect.assert(Number.isFinite(value) && value > 0, `A limit is ${value}`);
      }
      return started;
    }
    return { circuit, call, events };
  };
}

test('no limit comes on while calls succeed in under half their timeout', async () => {
  const next = await circuits();
  const healthy = runsOf({
    gap,
    ms: fc.nat(TIMEOUT / 2 - 1),
    timeout: fc.constantFrom(TIMEOUT, 5000, false),
  });
  const property = fc.asyncProperty(healthy, async (calls) => {
    const { call, circuit, events } = next();
    for (const each of calls) await call(each);
    expect([circuit.snapshot().totals.refused, events]).toEqual([0, []]);
  });
  await fc.assert(property, SEEDED);
});

test('with no options, no call is refused while all succeed within a few seconds', async () => {
  const next = await circuits();
  const healthy = runsOf({ gap, ms: fc.oneof(fc.nat(20), fc.nat(4500)) });
  const property = fc.asyncProperty(healthy, async (calls) => {
    const { call, circuit, events } = next({ adaptive: undefined });
    for (const each of calls) await call(each);
    expect([circuit.snapshot().totals.refused, events]).toEqual([0, []]);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 60 });
});

/** Random calls seldom show that load is the cause, so a run begins with a real overload. */
const overloads = fc.constantFrom(
  { workers: 2, serviceMs: 100 },
  { workers: 2, serviceMs: 100, queue: 0 },
  { quota: 15 },
);

function overload(circuit, fields) {
  const { work } = server(fields);
  return load(() => circuit.execute(work, { timeout: TIMEOUT }), 40, 5, unevenGaps());
}

const rules = fc.constantFrom({}, { failureThreshold: 10_000 });

test('whatever came before, limits stay positive numbers and lift once calls go well', async () => {
  const next = await circuits();
  const triggers = new Set();
  const healthy = fc.record({
    gap: fc.constant(250),
    ms: fc.nat(450),
    timeout: fc.constantFrom(TIMEOUT, false),
  });
  const property = fc.asyncProperty(
    rules,
    overloads,
    trouble,
    healthy,
    async (options, fields, calls, good) => {
      const { call, circuit, events } = next(options);
      await overload(circuit, fields);
      for (const each of calls) await call(each);
      let inARow = 0;
      const isOver = () => inARow >= 40 && !circuit.snapshot().limit;
      for (let i = 0; i < 2000 && !isOver(); i++) inARow = (await call(good)) ? inARow + 1 : 0;
      expect([isOver(), circuit.snapshot().limit, circuit.state]).toEqual([
        true,
        undefined,
        'closed',
      ]);
      for (const { trigger } of limitEvents(events)) triggers.add(trigger);
    },
  );
  await fc.assert(property, SEEDED);
  expect([...triggers]).toEqual(expect.arrayContaining(['lateness', 'throttling', 'shedding']));
});

test('whatever came before, limits lift when calls stop', async () => {
  const next = await circuits();
  const property = fc.asyncProperty(rules, overloads, trouble, async (options, fields, calls) => {
    const { call, circuit } = next(options);
    await overload(circuit, fields);
    for (const each of calls) await call(each);
    await vi.advanceTimersByTimeAsync(600_000);
    expect(circuit.snapshot()).not.toHaveProperty('limit');
  });
  await fc.assert(property, { ...SEEDED, seed: 12 });
});
