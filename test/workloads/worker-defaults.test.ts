import { expect, test, vi } from 'vitest';
import { jobsNamed, untilCounts, workerApp } from '../support/bullmq.js';
import { boom, outcomeOf, sleep } from '../support/calls.js';
import { describeWith } from '../support/programs.js';

const byName = (job) => job.name;

describeWith('redis-server', 'a processor with no fallback', () => {
  test('fails only the jobs that it started, of 300 in an outage', async () => {
    const work = vi.fn().mockRejectedValue(boom);
    const { queue, circuit } = await workerApp(undefined, work);
    await queue.addBulk(jobsNamed('mail', 300));
    await untilCounts(queue, { waiting: 0, active: 0 });
    expect(circuit.state).not.toBe('closed');
    await queue.pause();
    await untilCounts(queue, { active: 0 });
    const failed = await queue.getFailed();
    expect(failed.map((job) => job.failedReason)).toEqual(work.mock.calls.map(() => 'boom'));
    expect(failed.length).toBeLessThan(50);

    work.mockResolvedValue('sent');
    circuit.reset();
    await queue.promoteJobs();
    await queue.resume();
    await untilCounts(queue, { completed: 300 - failed.length, failed: failed.length });
  });

  test('leaves a failure as it was, be it thrown or returned', async () => {
    const { queue, circuit } = await workerApp({ classifyResult: () => 'failure' }, (job) =>
      job.name === 'throws' ? Promise.reject(boom) : 'bad news',
    );
    await queue.addBulk([...jobsNamed('throws', 1), ...jobsNamed('returns', 1)]);
    await untilCounts(queue, { failed: 1, completed: 1 });
    expect((await queue.getCompleted())[0].returnvalue).toBe('bad news');
    expect(circuit.snapshot().totals).toMatchObject({ failures: 2, fallbacks: 0 });
  });

  test('gives the refusal to a caller that is no worker', async () => {
    const { queue, circuit, processor } = await workerApp({}, () => {});
    circuit.forceOpen();
    const untaken = await queue.add('mail', {}, { delay: 3_600_000 });
    for (const job of [untaken, { data: {} }, undefined]) {
      expect((await outcomeOf(processor.process(job))).code).toBe('CIRCUIT_OPEN');
    }
  });

  test('does not postpone once it has a fallback of its own', async () => {
    const fallback = (error) => Promise.reject(error);
    const { queue, circuit } = await workerApp({ fallback }, () => {});
    circuit.forceOpen();
    await queue.addBulk(jobsNamed('mail', 3));
    await untilCounts(queue, { failed: 3, delayed: 0 });
  });
});

describeWith('redis-server', 'a quota for each tenant, with maxWait', () => {
  const quota = { key: byName, maxWait: '1m' };

  test.each([
    [1, 1],
    [5, 1],
    [5, 8],
  ])(
    'keeps a worker of %i slots free for one job behind %i busy tenants',
    async (concurrency, tenants) => {
      const work = vi.fn();
      const options = { ...quota, rateLimit: { limit: 1, per: '50s' } };
      const { queue, circuit } = await workerApp(options, work, { concurrency });
      const backlog = Array.from({ length: 100 }, (_, i) => ({
        name: `busy ${i % tenants}`,
        data: {},
      }));
      await queue.addBulk([...backlog, ...jobsNamed('small', 1)]);
      await untilCounts(queue, {
        completed: tenants + 1,
        failed: 0,
        active: Math.floor(concurrency / 2),
      });
      expect(work.mock.lastCall![0].name).toBe('small');
      circuit.forceOpen();
    },
  );

  test('lets jobs wait while the worker has slots to spare', async () => {
    const options = { ...quota, rateLimit: { limit: 1, per: 50 } };
    const { queue } = await workerApp(options, () => {}, { concurrency: 10 });
    await queue.addBulk(jobsNamed('busy', 6));
    await untilCounts(queue, { completed: 6 });
    expect((await queue.getCompleted()).map((job) => job.attemptsStarted)).toEqual(
      Array(6).fill(1),
    );
  });
});

describeWith('redis-server', "BullMQ's own limiter", () => {
  // One window lasts the whole test, so a turn that is spent never comes back.
  const limiter = { max: 100, duration: 3_600_000 };

  test.each(['worker', 'queue'])(
    "on the %s is not used up by a dead tenant's 300 jobs, and still holds",
    async (place) => {
      const worker = place === 'worker' ? { limiter } : {};
      const { queue, circuit } = await workerApp(
        { key: byName, openDuration: '1h' },
        () => {},
        worker,
      );
      if (place === 'queue') await queue.setGlobalRateLimit(limiter.max, limiter.duration);
      circuit.forKey('dead').trip();
      await queue.addBulk([...jobsNamed('dead', 300), ...jobsNamed('healthy', 120)]);
      await expect.poll(() => queue.getRateLimitTtl(100), { timeout: 20_000 }).toBeGreaterThan(0);
      await untilCounts(queue, { active: 0, delayed: 300 });
      const completed = await queue.getCompletedCount();
      // On a busy machine, the five jobs that begin the window may not get their turns back.
      expect(completed).toBeGreaterThanOrEqual(95);
      expect(completed).toBeLessThanOrEqual(100);
    },
  );
});

describeWith('redis-server', 'a job scheduler in an outage', () => {
  test('piles up no ticks, and goes on afterwards', async () => {
    const work = vi.fn();
    const { queue, circuit } = await workerApp({}, work);
    circuit.forceOpen();
    await queue.upsertJobScheduler('report', { every: 50 });
    await expect
      .poll(() => circuit.snapshot().totals.refused, { timeout: 20_000 })
      .toBeGreaterThan(20);
    // The next tick, and at most one that is postponed.
    expect(await queue.getDelayedCount()).toBeLessThanOrEqual(2);
    expect((await queue.getFailed())[0].failedReason).toContain('left to the next tick');
    circuit.reset();
    await expect.poll(() => work.mock.calls.length).toBeGreaterThan(1);
  });

  test('keeps a tick whose successor is far off', async () => {
    const { queue, circuit } = await workerApp({ openDuration: 200 }, () => {});
    circuit.trip();
    await queue.upsertJobScheduler('yearly', { pattern: '0 0 1 1 *', immediately: true });
    await untilCounts(queue, { completed: 1, failed: 0, delayed: 1 });
    expect((await queue.getCompleted())[0].attemptsStarted).toBeGreaterThan(1);
  });

  test('runs each tick of a series with a limit, once', async () => {
    const work = vi.fn(() => sleep(1));
    const { queue, circuit } = await workerApp({ openDuration: 300 }, work);
    circuit.trip();
    await queue.upsertJobScheduler('reminder', { every: 50, limit: 3 });
    await untilCounts(queue, { completed: 3, failed: 0, delayed: 0, active: 0, waiting: 0 });
    expect(work).toHaveBeenCalledTimes(3);
  });
});
