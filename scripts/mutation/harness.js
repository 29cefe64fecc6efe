// What the tests import in place of Vitest: its own `expect` and `vi`, and tests that can be run
// one at a time, over and over, in one process.
import { AsyncLocalStorage } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import fc from 'fast-check';

const config = { fakeTimers: { loopLimit: 10_000, shouldClearNativeTimers: true } };
Object.assign(globalThis, { __vitest_worker__: { config, ctx: {} } });
export const { expect, vi } = await import('vitest');

// Vitest's own works only in a test that Vitest runs.
const polled = (read, options, matcher, expected) =>
  vi.waitFor(async () => expect(await read())[matcher](...expected), options);
const poll = (read, options) =>
  new Proxy(
    {},
    {
      get:
        (_, matcher) =>
        (...expected) =>
          polled(read, options, matcher, expected),
    },
  );
Object.assign(expect, { poll });

// That a property fails is enough: no need to shrink it.
fc.configureGlobal({ endOnFailure: true });

const { setInterval, clearInterval, setImmediate } = globalThis;
const idleTime = () => performance.nodeTiming.idleTime;

// Every storage that has been entered slows all promises until it is disabled, so they would pile up.
const storages = new Set();
const enter = Reflect.get(AsyncLocalStorage.prototype, 'run');
AsyncLocalStorage.prototype.run = function (...args) {
  storages.add(this);
  return enter.apply(this, args);
};

export const collected = [];
let path = [];
let cleanups = [];
let fail = () => {};

process.on('unhandledRejection', (error) => fail(error));
process.on('uncaughtException', (error) => fail(error));

function withEach(define) {
  const each = (rows) => (title, body) => {
    for (const [index, row] of rows.entries()) {
      const values = Array.isArray(row) ? row : [row];
      define(`${title} [${index}]`, () => body(...values));
    }
  };
  return Object.assign(define, { each });
}

export const startFile = (file) => (path = [file]);
export const onTestFinished = (cleanup) => cleanups.push(cleanup);
export const test = withEach((title, body) => {
  collected.push({ name: [...path, title].join(' > '), fileName: path[0], body });
});
export const it = test;
export const describe = withEach((title, body) => {
  path.push(title);
  body();
  path.pop();
});

/** A step hangs once the process has had nothing to do for `patience` ms, however busy the machine is. */
function finish(step, patience) {
  const limit = idleTime() + patience;
  let watch;
  return new Promise((resolve, reject) => {
    fail = reject;
    watch = setInterval(() => idleTime() > limit && reject(new Error('The test hangs')), 10);
    // The extra turn lets an unhandled rejection show.
    Promise.resolve()
      .then(step)
      .then(() => setImmediate(resolve), reject);
  }).finally(() => clearInterval(watch));
}

/** Says why the test failed, if it did, and the milliseconds that it spent working and waiting. */
export async function run({ body }, patience) {
  const before = { cpu: process.cpuUsage(), idle: idleTime() };
  let failure;
  const note = (error) => (failure ??= `Failed: ${String(error?.message ?? error)}`);

  cleanups = [];
  await finish(body, patience).catch(note);
  for (const cleanup of cleanups.toReversed()) await finish(cleanup, patience).catch(note);
  vi.useRealTimers().restoreAllMocks();
  for (const storage of storages) storage.disable();
  storages.clear();

  const { user, system } = process.cpuUsage(before.cpu);
  const idle = idleTime() - before.idle;
  return { failure, idle, cost: (user + system) / 1000 + idle };
}
