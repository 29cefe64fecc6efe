// Keys that have calls, or use of a quota, outlast maxKeys.
import { expect, test, vi } from 'vitest';
import { adminApp } from '../support/admin.js';
import { tick } from '../support/app.js';
import { begin, circuitWith, fail, outcomeOf, sleep, succeed } from '../support/calls.js';
import { lengthOf } from '../support/length.js';

function callEach(circuit, keys, calls, work) {
  for (let key = 0; key < keys; key++) {
    for (let i = 0; i < calls; i++) void outcomeOf(circuit.forKey(key).execute(work));
  }
}

test('a kill switch and its reset reach all of 1,500 keys that have waiters', async () => {
  const { circuit } = await circuitWith({ maxWait: '1h', bulkhead: { maxConcurrent: 1 } });
  const answer = sleep(100);
  const work = vi.fn(() => answer);
  callEach(circuit, 1500, 2, work);
  circuit.forceOpen();
  await tick(1000);
  expect(work).toHaveBeenCalledTimes(1500);
  circuit.reset();
  await tick(100);
  expect(circuit.snapshot()).toMatchObject({ totals: { successes: 3000 }, keys: { total: 1000 } });
});

test('1,001 keys with waiters each keep to their quota', async () => {
  const { circuit } = await circuitWith({ maxWait: '1h', rateLimit: { limit: 1, per: '1s' } });
  const work = vi.fn();
  for (let round = 0; round < 10; round++) callEach(circuit, 1001, 1, work);
  await tick(999);
  expect(work).toHaveBeenCalledTimes(1001);
});

test('1,001 keys that are called in turn keep to their quota, and are forgotten after it', async () => {
  const { circuit } = await circuitWith({ rateLimit: { limit: 1, per: '1h' } });
  const work = vi.fn();
  for (let round = 0; round < 3; round++) {
    for (let key = 0; key < 1001; key++) await outcomeOf(circuit.forKey(key).execute(work));
  }
  expect(work).toHaveBeenCalledTimes(1001);
  await tick(3_600_000);
  circuit.forKey('new');
  expect(circuit.snapshot().keys.total).toBe(1000);
});

test('busy keys leave all of maxKeys to the others, which can still open', async () => {
  const { circuit } = await circuitWith({ maxKeys: 2, failureThreshold: 2 });
  for (let key = 0; key < 10; key++) begin(circuit.forKey(key));
  for (const key of 'abab') await fail(circuit.forKey(key));
  expect(circuit.snapshot().keys).toEqual({ total: 12, open: 2 });
});

test('keys that open while they are beyond maxKeys leave nothing ongoing in the history', async () => {
  const { circuit, get } = await adminApp({ dep: { maxKeys: 2, failureThreshold: 1 } });
  const calls = Array.from({ length: 10 }, (_, key) => begin(circuit.forKey(key)));
  for (const call of calls) await call.fail();
  circuit.reset();
  const { history } = await get('history');
  expect(history.length).toBeGreaterThan(0);
  expect(history.filter(({ ongoingOn }) => ongoingOn)).toEqual([]);
});

test.runIf(lengthOf({ short: false, full: true }))(
  'at most 100,000 keys are kept for their quota alone',
  async () => {
    const { circuit } = await circuitWith({ maxKeys: 1, rateLimit: { limit: 1, per: '1h' } });
    for (let key = 0; key < 100_100; key++) await succeed(circuit.forKey(key));
    expect(circuit.snapshot().keys.total).toBe(100_001);
  },
);
