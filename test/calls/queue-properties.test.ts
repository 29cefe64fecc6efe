// Random mixes of limits, waiters, live calls, keys, nesting, operators' actions and a shutdown.
import { Global, Module } from '@nestjs/common';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fullestSpan } from '../quotas/support.js';
import { compile, tick, useFakeTime } from '../support/app.js';
import { deferred, outcomeOf, sleep } from '../support/calls.js';
import { lengthOf } from '../support/length.js';

const PER = 1000;
const HOUR = 3_600_000;
/** Every step of the library reads the clock, so reads measure its work without timing it. */
const READS_FOR_EACH_CALL = 100;

const between = (min, max) => fc.integer({ min, max });
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 });

const burst = fc.record({
  calls: between(1, 30),
  keys: between(1, 5),
  ms: fc.constantFrom(0, 20, 300),
  maxWait: fc.constantFrom(undefined, 700, HOUR, HOUR),
  nested: fc.constantFrom(0, 0, 0, 2),
  insideTimeout: fc.boolean(),
});

const action = fc.constantFrom('forceOpen', 'forceClosed', 'trip', 'reset');

const mixes = fc.record({
  options: fc.record({
    bulkhead: maybe(fc.record({ maxConcurrent: between(1, 6), maxQueue: fc.constantFrom(0, 50) })),
    rateLimit: maybe(fc.record({ limit: between(1, 10), per: fc.constant(PER) })),
    adaptive: fc.boolean(),
    enforce: fc.constantFrom(true, true, true, false),
    maxKeys: fc.constantFrom(2, 1000),
  }),
  steps: fc.array(fc.tuple(fc.constantFrom(0, 10, 400), fc.oneof(burst, burst, action)), {
    minLength: 1,
    maxLength: 7,
  }),
  shutsDown: fc.boolean(),
});

/** An app whose shutdown lasts until `job` is resolved. */
async function appWith(options, job) {
  @Global()
  @Module({})
  class AwaitsJob {
    beforeApplicationShutdown = () => job.promise;
  }
  const circuits = { dep: { openDuration: 200, ...options }, page: { timeout: 500 } };
  const { module, registry } = await compile({ circuits }, { imports: [AwaitsJob] });
  return { app: await module.init(), circuit: registry.get('dep'), page: registry.get('page') };
}

async function play({ options, steps, shutsDown }, meter) {
  const job = deferred();
  const { app, circuit, page } = await appWith(options, job);
  const faults = new Set<string>();
  const keys = Array.from({ length: 5 }, () => ({ sent: [] as any[], active: 0 }));
  let [killed, unfinished] = [false, 0];

  async function work(key, { ms, nested, maxWait }, isNested) {
    const state = keys[key];
    meter.calls++;
    state.sent.push({ at: Date.now(), cost: 1 });
    if (killed) faults.add('a call was sent under the kill switch');
    if (!isNested && ++state.active > (options.bulkhead?.maxConcurrent ?? Infinity)) {
      if (options.enforce) faults.add('the bulkhead was crossed');
    }
    if (ms) await sleep(ms);
    const inner = () => call(key, { ms, nested: 0, maxWait }, true);
    await Promise.all(Array.from({ length: nested }, inner));
    if (!isNested) state.active--;
  }

  async function call(key, plan, isNested = false) {
    const { maxWait } = plan;
    const since = Date.now();
    unfinished++;
    meter.calls++;
    const run = () => work(key, plan, isNested);
    const error = await outcomeOf(circuit.forKey(key).execute(run, { maxWait }));
    unfinished--;
    meter.calls++;
    if (!error) return;
    if (!options.enforce && error.code !== 'CIRCUIT_OPEN') faults.add('a dry run refused a call');
    // A call that comes during a shutdown has less time.
    const isLate = since >= shutdownAt;
    if (Date.now() - since < (maxWait ?? 0) && !isLate) faults.add(`${error.code} came early`);
  }

  let shutdownAt = Infinity;
  for (const [gap, step] of steps) {
    await tick(gap);
    if (typeof step === 'string') {
      if (step !== 'trip') killed = step === 'forceOpen';
      circuit[step]();
      continue;
    }
    const start = () => {
      for (let i = 0; i < step.calls; i++) void call(i % step.keys, step);
    };
    if (step.insideTimeout) void page.execute(start);
    else start();
  }
  killed = false;
  circuit.reset();
  await tick(1);
  const closing = shutsDown ? app.close() : undefined;
  if (shutsDown) shutdownAt = Date.now();
  await tick(HOUR / 2);
  if (unfinished > 0) faults.add('calls were left waiting');
  job.resolve();
  await (closing ?? app.close());

  const crossed = keys.some(({ sent }) => fullestSpan(sent, PER) > options.rateLimit?.limit);
  if (crossed && options.enforce) faults.add('the quota was crossed');
  return [...faults];
}

/** Counts the clock's reads in each instant. A loop that spins is freed by moving the clock on. */
function meterWork() {
  const meter = { calls: 0, spun: false };
  const read = performance.now.bind(performance);
  let [instant, reads, skipped] = [0, 0, 0];
  performance.now = () => {
    if (read() !== instant) [instant, reads, meter.calls] = [read(), 0, 0];
    if (++reads > READS_FOR_EACH_CALL * (meter.calls + 10)) {
      meter.spun = true;
      skipped += PER;
    }
    return instant + skipped;
  };
  onTestFinished(() => void (performance.now = read));
  return meter;
}

test('no waiter is refused early, no limit or kill switch is passed, and waiters sleep', async () => {
  useFakeTime();
  const meter = meterWork();
  const property = fc.asyncProperty(mixes, async (mix) => {
    meter.spun = false;
    const faults = await play(mix, meter);
    if (meter.spun) faults.push('work was out of proportion to the calls');
    expect([faults, vi.getTimerCount()]).toEqual([[], 0]);
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: lengthOf({ short: 40, full: 600 }) });
}, 120_000);
