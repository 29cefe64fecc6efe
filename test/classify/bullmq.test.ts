import {
  DelayedError,
  Queue,
  RateLimitError,
  UnrecoverableError,
  WaitingChildrenError,
  WaitingError,
  Worker,
} from 'bullmq';
import { CircuitOpenError } from 'nestjs-circuit-breaker';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { judge, throwing } from './judge.js';

class BadAddress extends UnrecoverableError {}

test.each([
  DelayedError,
  RateLimitError,
  UnrecoverableError,
  WaitingChildrenError,
  WaitingError,
  BadAddress,
])('%o is ignored, unless its cause says more', async (Class) => {
  const { expectThrown, waitAfter } = await judge();
  const because = (cause) => throwing(Object.assign(new Class(), { cause }));
  await expectThrown('ignored', {
    bare: throwing(new Class()),
    'a cause that says nothing': because(new SyntaxError('The job has bad data')),
    refusal: because(new CircuitOpenError('inner')),
  });
  await expectThrown('success', { 404: because({ status: 404 }) });
  await expectThrown('failure', {
    503: because({ status: 503 }),
    fetch: because(new TypeError('fetch failed')),
    socket: because(Object.assign(new Error('connect'), { code: 'ECONNREFUSED' })),
  });
  // The job may already have been moved, so the method must not run again.
  expect(await waitAfter(throwing(new Class()))).toBe('never');
  expect(await waitAfter(because({ status: 503 }))).toBe('never');
});

describeWith('redis-server', 'a BullMQ worker', () => {
  test('does the good jobs behind 40 that are delayed or given up', async () => {
    const circuit = (await judge()).fresh();
    const connection = { host: '127.0.0.1', port: (await redisServer()).port };
    const queue = new Queue('mail', { connection });
    const names = [...Array(20).fill(['later', 'never']).flat(), ...Array(200).fill('good')];
    await queue.addBulk(names.map((name) => ({ name, data: {} })));
    async function process(job, token) {
      if (job.name === 'never') throw new UnrecoverableError('No such customer');
      if (job.name === 'good') return;
      await job.moveToDelayed(Date.now() + 3_600_000, token);
      throw new DelayedError();
    }
    const worker = new Worker('mail', (job, token) => circuit.execute(() => process(job, token)), {
      connection,
      concurrency: 5,
    });
    onTestFinished(() => worker.close().then(() => queue.close()));

    await expect
      .poll(() => queue.getJobCounts(), { timeout: 25_000 })
      .toMatchObject({ completed: 200, delayed: 20, failed: 20 });
    expect(circuit.snapshot().totals).toMatchObject({ successes: 200, ignored: 40, failures: 0 });
  });
});
