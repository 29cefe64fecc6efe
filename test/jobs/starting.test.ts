import { describe, expect, test } from 'vitest';
import { expectWithin, limitEvents } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { circuitWith, outcomeOf } from '../support/calls.js';
import { CAN_WAIT, jobAgainst } from '../support/jobs.js';
import { server } from '../support/load.js';

const healthy = () => ({ ms: 100 });

describe('a job starts', () => {
  test.each([
    [{ bulkhead: { maxConcurrent: 3 } }, 3],
    [{ bulkhead: { maxConcurrent: 40 } }, 40],
    [{ rateLimit: { limit: 60, per: '1s' } }, 60],
    [{ bulkhead: { maxConcurrent: 30 }, rateLimit: { limit: 60, per: '1s' } }, 30],
    [{ bulkhead: { maxConcurrent: 5000 } }, 100],
    [{ bulkhead: { maxConcurrent: 40 }, failureThreshold: 50, adaptive: undefined }, 40],
  ])('under %j with %d in flight', async (options, inFlight) => {
    const job = await jobAgainst(healthy, options);
    await job.run(300, 0);
    expect(job.dep.load).toBe(inFlight);
  });

  test('its next run from much of what worked', async () => {
    const job = await jobAgainst(healthy, {});
    await job.run(80, 2000);
    await job.run(0, 600_000);
    expectWithin(await job.room(), 25, 100);
  });

  test('its next run from no more than a small server took', async () => {
    const { circuit } = await circuitWith();
    const dep = server({ workers: 3, queue: 0, serviceMs: 100 });
    const options = { ...CAN_WAIT, retry: { attempts: 10 } };
    for (let item = 0; item < 200; item++) void circuit.execute(dep.work, options);
    await tick(600_000);
    dep.calls = 0;
    for (let item = 0; item < 200; item++) void outcomeOf(circuit.execute(dep.work, options));
    expectWithin(dep.calls, 2, 4);
  });
});

describe.each([
  ['rejections', { workers: 3, queue: 0, serviceMs: 100 }],
  ['a queue', { workers: 3, serviceMs: 100 }],
  ['429s', { quota: 20 }],
])('a job that is limited by %s', (_, fields) => {
  async function finished() {
    const made = await circuitWith();
    const { work } = server(fields);
    const options = { ...CAN_WAIT, retry: { attempts: 10 } };
    let left = 300;
    for (let item = 0; item < 300; item++) {
      void made.circuit.execute(work, options).then(() => left--);
    }
    // oxlint-disable-next-line no-unmodified-loop-condition -- the calls count it down
    for (let second = 0; left > 0 && second < 60; second++) await tick(1000);
    expect(left).toBe(0);
    await tick(2000);
    return made;
  }

  test('is no longer shown as limited once it has ended', async () => {
    const { circuit, events } = await finished();
    expect(circuit.snapshot()).not.toHaveProperty('limit');
    expect(limitEvents(events)).toMatchObject([{ type: 'limited' }, { type: 'unlimited' }]);
  });

  test('has the end of its limit logged, with nobody looking', async () => {
    const { logs } = await finished();
    await tick(60_000);
    expect(logs.at(-1)).toContain('is no longer limited');
  });
});
