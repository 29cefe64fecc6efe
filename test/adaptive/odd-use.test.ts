import { describe, expect, test, vi } from 'vitest';
import { against, limitEvents } from '../support/adaptive.js';
import { boot, tick, useFakeTime } from '../support/app.js';
import { begin, circuitWith, fail, outcomeOf, sleep, succeed } from '../support/calls.js';
import { CAN_WAIT } from '../support/jobs.js';
import { httpError, load, unavailable } from '../support/load.js';

const RETRIED = { ...CAN_WAIT, retry: { attempts: 10 } };

function startJob(circuit, items, work) {
  const outcomes: unknown[] = [];
  for (let item = 0; item < items; item++) {
    const call = circuit.execute((context) => work(item, context), RETRIED);
    void outcomeOf(call).then((outcome) => outcomes.push(outcome));
  }
  return outcomes;
}

describe.each([
  ['a reset', (circuit) => circuit.reset()],
  ['a trip', (circuit) => circuit.trip()],
  ['forcing it open and back', (circuit) => (circuit.forceOpen(), circuit.reset())],
  ['a new timeout', (circuit) => circuit.configure({ timeout: '1m' })],
  ['a new bulkhead', (circuit) => circuit.configure({ bulkhead: { maxConcurrent: 50 } })],
  [
    'switching adaptive off and on',
    (circuit) => [false, true].forEach((adaptive) => circuit.configure({ adaptive })),
  ],
])('after %s with calls in flight', (_, act) => {
  test.each([
    ['rejections', { workers: 4, queue: 0, serviceMs: 100 }],
    ['429s', { quota: 40 }],
  ])('a job that %s limit is served whole', async (_cause, fields) => {
    const { circuit, dep, logs } = await against(fields, { timeout: false });
    const outcomes = startJob(circuit, 200, dep.work);
    await tick(2010);
    act(circuit);
    await tick(60_000);
    expect(outcomes).toEqual(Array(200).fill('ok'));
    expect(logs.filter((line) => line.startsWith('error'))).toEqual([]);
  });

  test('an overload is limited again, and the limit lifts with it', async () => {
    const { circuit, run, events } = await against({ workers: 2, serviceMs: 100 });
    await run(40, 4);
    act(circuit);
    await run(40, 50, { timeout: '1s' });
    expect((await run(40, 5, { timeout: '1s' })).ok).toBeGreaterThan(70);
    await run(5, 30);
    expect(circuit.snapshot()).toMatchObject({ state: 'closed' });
    expect(limitEvents(events).at(-1).type).toBe('unlimited');
  });
});

describe('calls that take no time', () => {
  test('make a job that ends with no timer', async () => {
    const { circuit } = await circuitWith();
    const calls = Array.from({ length: 2000 }, () => circuit.execute(() => 'ok', CAN_WAIT));
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['ok']));
  });

  test.each([429, 503, 504])('and often get a %d make a job that ends', async (status) => {
    const { circuit } = await circuitWith();
    const outcomes = startJob(circuit, 300, (item, { attempt }) =>
      item % 3 === 0 && attempt === 1 ? Promise.reject(httpError(status)) : 'ok',
    );
    await tick(120_000);
    expect(outcomes).toEqual(Array(300).fill('ok'));
  });

  test('as a cache gives them do not make the usual calls look late', async () => {
    const { circuit } = await circuitWith();
    await succeed(circuit, 100);
    await load(() => circuit.execute(() => sleep(3000, 'ok')), 50, 10);
    expect(circuit.snapshot().totals.refused).toBe(0);
  });
});

test.each(['0', '-5', 'NaN', 'Infinity', '1e308', 'soon', 'Thu, 01 Jan 1970 00:00:00 GMT'])(
  'a Retry-After of %s holds no job for good',
  async (hint) => {
    const { circuit } = await circuitWith();
    const error = httpError(429, { 'retry-after': hint });
    for (let i = 0; i < 8; i++) {
      const call = begin(circuit, CAN_WAIT);
      void call.fail(error);
    }
    await tick();
    const outcomes = startJob(circuit, 50, () => sleep(10, 'ok'));
    await tick(300_000);
    expect(outcomes).toEqual(Array(50).fill('ok'));
  },
);

test('a job goes on beside calls of an earlier one that never end', async () => {
  const { circuit } = await circuitWith();
  for (let i = 0; i < 20; i++) begin(circuit, CAN_WAIT);
  await tick(600_000);
  const outcomes = startJob(circuit, 200, () => sleep(50, 'ok'));
  await tick(1_800_000);
  expect(outcomes).toEqual(Array(200).fill('ok'));
});

test('a job whose items each wait for nested calls of their own ends', async () => {
  const { circuit } = await circuitWith({ maxWait: '1h' });
  const statement = () => circuit.execute(() => sleep(10, 'ok'));
  const outcomes = startJob(circuit, 100, () => sleep(10).then(statement).then(statement));
  await tick(2000);
  expect(outcomes).toEqual(Array(100).fill('ok'));
});

describe('fake timers that are installed on a running app', () => {
  test('leave its job and its live calls going', async () => {
    const circuit = (await boot()).registry.getOrCreate('dep');
    await circuit.execute(() => 'ok', CAN_WAIT);
    await fail(circuit, 2, httpError(429));
    await succeed(circuit, 5);
    useFakeTime();
    const outcomes = startJob(circuit, 100, () => sleep(10, 'ok'));
    await tick(500);
    expect([outcomes.length, await succeed(circuit)]).toEqual([100, 'ok']);
  });

  test('and then removed leave no job waiting for their time', async () => {
    const circuit = (await boot()).registry.getOrCreate('dep');
    useFakeTime();
    await tick(36_000_000);
    await begin(circuit, CAN_WAIT).fail(httpError(429, { 'retry-after': '1' }));
    await tick(2000);
    await begin(circuit, CAN_WAIT).fail(unavailable);
    await tick(120_000);
    vi.useRealTimers();
    expect(begin(circuit, CAN_WAIT).started).toBe(true);
  });
});
