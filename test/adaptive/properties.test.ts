import { createClock } from '@sinonjs/fake-timers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Limits } from '../../lib/breaker/adaptive/limits.js';

const SEEDED = { seed: 11, numRuns: 100 };
const TIMEOUT = 1000;

/** Plays calls to the limits alone, which is quick enough for many runs. */
function bench() {
  const clock = createClock();
  const limits = new Limits();
  function call({ gap, ms, answer = 'success', timeout = TIMEOUT, retryAfterMs = 0 }) {
    clock.tick(gap);
    limits.expire(clock.now);
    const wait = limits.wait(clock.now, false);
    expect.assert(wait >= 0 && limits.concurrency > 0 && limits.rate > 0);
    if (wait > 0) return false;
    const ticket = limits.send(clock.now, timeout);
    const settle = (how, took) =>
      clock.setTimeout(() => limits.settle(ticket, how, took, clock.now, retryAfterMs), took);
    if (ms < timeout) settle(answer, ms);
    else if (timeout < Infinity) settle('timeout', timeout);
    return true;
  }
  return { clock, limits, call };
}

const gap = fc.oneof(fc.constant(0), fc.nat(30), fc.nat(20_000));
const runsOf = (record) =>
  fc
    .array(fc.tuple(fc.record(record), fc.integer({ min: 1, max: 30 })), {
      maxLength: 25,
      size: 'max',
    })
    .map((runs) => runs.flatMap(([call, times]) => Array.from({ length: times }, () => call)));

const trouble = runsOf({
  gap,
  ms: fc.oneof(fc.constantFrom(0, Infinity), fc.nat(1200)),
  answer: fc.constantFrom('success', 'failure', 'throttled', 'ignored'),
  timeout: fc.constantFrom(TIMEOUT, 50, Infinity),
  retryAfterMs: fc.constantFrom(0, 0, 3000, Infinity),
  closes: fc.constantFrom(false, false, false, true),
});

function through(calls) {
  const made = bench();
  for (const each of calls) {
    made.call(each);
    if (each.closes) made.limits.restart(made.clock.now);
  }
  return made;
}

test('no limit comes on while calls succeed in under half their timeout', () => {
  const healthy = runsOf({
    gap,
    ms: fc.nat(TIMEOUT / 2 - 1),
    timeout: fc.constantFrom(TIMEOUT, 5000, Infinity),
  });
  const property = fc.property(healthy, (calls) => {
    const { limits, call } = bench();
    return calls.every((each) => call(each) && limits.trigger === undefined);
  });
  expect(fc.check(property, SEEDED).counterexample).toBeNull();
});

test('whatever came before, limits stay positive numbers and lift once calls go well', () => {
  const property = fc.property(
    trouble,
    fc.nat(450),
    fc.constantFrom(TIMEOUT, Infinity),
    (calls, ms, timeout) => {
      const { limits, call } = through(calls);
      let passed = 0;
      for (let i = 0; i < 3000 && (passed < 100 || limits.trigger); i++) {
        passed = call({ gap: 100, ms, timeout }) ? passed + 1 : 0;
      }
      return passed >= 100 && limits.trigger === undefined;
    },
  );
  expect(fc.check(property, SEEDED).counterexample).toBeNull();
});

test('and when calls stop', () => {
  const property = fc.property(trouble, (calls) => {
    const { limits, clock } = through(calls);
    clock.tick(600_000);
    limits.expire(clock.now);
    return limits.trigger === undefined;
  });
  expect(fc.check(property, SEEDED).counterexample).toBeNull();
});
