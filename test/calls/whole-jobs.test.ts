// A job loses no item to the queue, whatever else goes on around it.
import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { circuitWith, outcomeOf, sleep, succeed, timed } from '../support/calls.js';

const JOB = { adaptive: true, timeout: '5s', maxWait: '1h', retry: { attempts: 10 } };

/** Counts the calls that have been served. */
function start(circuit, size, work, options?) {
  const job = { served: 0 };
  for (let i = 0; i < size; i++) {
    void outcomeOf(circuit.execute(work, options).then(() => job.served++));
  }
  return job;
}

/** Answers in 100 ms, and turns away what is beyond 20 calls at once. */
function smallServer() {
  const server = { active: 0, attempts: 0, work };
  async function work() {
    server.attempts++;
    if (server.active >= 20) throw Object.assign(new Error('busy'), { status: 503 });
    server.active++;
    await sleep(100);
    server.active--;
  }
  return server;
}

test('calls that wait for a quota hold no slot and no place in the bulkhead', async () => {
  const rateLimit = { limit: 10, per: '5s' };
  const bulkhead = { maxConcurrent: 20, maxQueue: 50 };
  const { circuit } = await circuitWith({ rateLimit, bulkhead, maxWait: '1h' });
  const job = start(circuit, 30, () => sleep(100));
  await tick(200);
  expect(circuit.snapshot()).toMatchObject({
    bulkhead: { active: 0, queued: 0 },
    waiting: { calls: 20, reason: 'rate-limit' },
  });
  await tick(10_200);
  expect(job.served).toBe(30);
});

describe('inside a method with a timeout', () => {
  async function inMethod(size, ms, isAwaited) {
    const { circuit, registry } = await circuitWith(JOB);
    const method = () => {
      const calls = Array.from({ length: size }, () => circuit.execute(() => sleep(ms, 'ok')));
      return isAwaited ? Promise.all(calls) : calls;
    };
    const started = registry.getOrCreate('page').execute(method, { timeout: '2s' });
    return timed(started.then((calls) => Promise.all(calls)));
  }

  test('a short job that it awaits is served', async () => {
    expect((await inMethod(20, 20, true))[0]).toEqual(Array(20).fill('ok'));
  });

  test('a long job that it only starts is served', async () => {
    expect((await inMethod(1000, 100, false))[0]).toEqual(Array(1000).fill('ok'));
  });
});

test.each([
  ['forced closed', (circuit) => circuit.forceClosed()],
  ['in a dry run', (circuit) => circuit.configure({ enforce: false })],
])('a job is still paced while its circuit is %s', async (_, act) => {
  const { circuit } = await circuitWith(JOB);
  const server = smallServer();
  const job = start(circuit, 2000, server.work);
  await tick(50);
  act(circuit);
  await tick(60_000);
  expect(job.served).toBe(2000);
  expect(server.attempts).toBeLessThan(2200);
});

test('a dry run sends a call whose wait for a quota runs out', async () => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 1, per: '1m' }, enforce: false });
  await succeed(circuit);
  expect(await timed(circuit.execute(() => 'ok', { maxWait: '5s' }))).toEqual(['ok', 5000]);
});

test('a single burst of live calls does not keep a later job from its quota', async () => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 500, per: '1m' } });
  start(circuit, 2000, () => sleep(100));
  await tick(60_000);
  const job = start(circuit, 2000, () => sleep(100), { maxWait: '5m' });
  await tick(301_000);
  expect(job.served).toBe(2000);
});

test('a nested call does not wait behind those that wait for the slot around it', async () => {
  const limits = { bulkhead: { maxConcurrent: 1 }, rateLimit: { limit: 1, per: '1s' } };
  const { circuit } = await circuitWith({ ...limits, maxWait: '1h' });
  const outer = circuit.execute(() => sleep(10).then(() => succeed(circuit)));
  start(circuit, 1, () => {});
  expect(await timed(outer)).toEqual(['ok', 1100]);
});
