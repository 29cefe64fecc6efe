import { DelayedError, UnrecoverableError } from 'bullmq';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { postponeJob } from 'nestjs-circuit-breaker/bullmq';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { jobsNamed, untilCounts, workerApp } from '../support/bullmq.js';
import { boom, circuitWith, outcomeOf, sleep } from '../support/calls.js';
import { describeWith } from '../support/programs.js';
import { serviceOf } from '../support/services.js';

const fallback = postponeJob;

describeWith('redis-server', 'a worker with postponeJob', () => {
  test.each([
    ['an opening', { openDuration: 300 }],
    ['an opening that outlasts maxWait', { openDuration: 300, maxWait: 20 }],
    ['a quota', { rateLimit: { limit: 10, per: 200 } }],
    ['a bulkhead', { bulkhead: { maxConcurrent: 3 } }],
  ])('runs each job once, in one attempt, after %s', async (_, options) => {
    const work = vi.fn(() => sleep(5));
    const { circuit, queue } = await workerApp({ ...options, fallback }, work);
    if ('openDuration' in options) circuit.trip();
    await queue.addBulk(jobsNamed('mail', 20));
    await untilCounts(queue, { completed: 20 });
    const jobs = await queue.getCompleted();
    expect(jobs.map((job) => job.attemptsMade)).toEqual(Array(20).fill(1));
    expect(jobs.some((job) => job.attemptsStarted > 1)).toBe(true);
    expect(work).toHaveBeenCalledTimes(20);
  });

  test("leaves a job whose method has run to BullMQ's attempts", async () => {
    const run = {
      fails: () => Promise.reject(boom),
      'is refused further in': () => registry.get('inner').execute(() => {}),
      'is refused on its own circuit': () => {
        const own = circuit.forKey('is refused on its own circuit');
        own.trip();
        return own.execute(() => {});
      },
      'has its retry refused': () => {
        circuit.forKey('has its retry refused').trip();
        throw new Error('the real error');
      },
    };
    const { registry, circuit, queue } = await workerApp(
      { key: (job) => job.name, retry: { attempts: 2, delay: 1 }, openDuration: '1h', fallback },
      (job) => run[job.name](),
      { circuits: { inner: {} } },
    );
    registry.get('inner').forceOpen();
    await queue.addBulk(Object.keys(run).flatMap((name) => jobsNamed(name, 1)));
    await untilCounts(queue, { failed: 4, delayed: 0 });
    const reasons = (await queue.getFailed()).map((job) => [job.name, job.failedReason]);
    expect(Object.fromEntries(reasons)).toEqual({
      fails: 'boom',
      'is refused further in': expect.stringContaining('CIRCUIT_OPEN'),
      'is refused on its own circuit': expect.stringContaining('CIRCUIT_OPEN'),
      'has its retry refused': 'the real error',
    });
  });

  test.each([{}, { maxWait: '10m' }])(
    "does 1,000 jobs behind a dead tenant's 200, with %o",
    async (options) => {
      const { queue } = await workerApp(
        { ...options, key: (job) => job.name, failureThreshold: 5, openDuration: '1h', fallback },
        (job) => (job.name === 'dead' ? Promise.reject(boom) : undefined),
      );
      await queue.addBulk([...jobsNamed('dead', 200), ...jobsNamed('healthy', 1000)]);
      await untilCounts(queue, { completed: 1000, active: 0 });
      const { failed, delayed } = await queue.getJobCounts();
      // The five that opened the circuit, and those in flight beside the last.
      expect(failed).toBeLessThan(10);
      expect(failed + delayed).toBe(200);
    },
  );

  test("does the good jobs behind 40 that throw BullMQ's control errors", async () => {
    const work = vi.fn(async (job, token) => {
      if (job.name === 'never') throw new UnrecoverableError('No such customer');
      if (job.name === 'good') return;
      await job.moveToDelayed(Date.now() + 3_600_000, token);
      throw new DelayedError();
    });
    const { circuit, queue } = await workerApp({ retry: true, maxWait: '10m', fallback }, work);
    await queue.addBulk([
      ...jobsNamed('later', 20),
      ...jobsNamed('never', 20, { attempts: 3 }),
      ...jobsNamed('good', 200),
    ]);
    await untilCounts(queue, { completed: 200, delayed: 20, failed: 20 });
    expect(work).toHaveBeenCalledTimes(240);
    expect(circuit.snapshot().totals).toMatchObject({ failures: 0, refused: 0, fallbacks: 0 });
  });
});

/** A job that keeps its delays, and counts its starts as BullMQ does. */
function recordingJob(): any {
  return {
    attemptsStarted: 1,
    attemptsMade: 0,
    delays: [],
    async moveToDelayed(timestamp) {
      this.delays.push(timestamp - Date.now());
      this.attemptsStarted++;
    },
  };
}

const offer = (circuit, job, work = () => {}) =>
  outcomeOf(circuit.execute(work, { fallback: (error) => postponeJob(error, job) }));

async function delaysOf100(circuit) {
  const jobs = Array.from({ length: 100 }, recordingJob);
  await Promise.all(jobs.map((job) => offer(circuit, job)));
  const delays = jobs.flatMap((job) => job.delays);
  return { least: Math.min(...delays), most: Math.max(...delays) };
}

describe("a postponed job's delay", () => {
  test('is at least retryAfterMs, with jitter', async () => {
    const { circuit } = await circuitWith({ openDuration: '30s' });
    circuit.trip();
    const { least, most } = await delaysOf100(circuit);
    expect(least).toBeGreaterThanOrEqual(30_000);
    expect(most).toBeLessThanOrEqual(31_000);
    expect(most - least).toBeGreaterThan(500);
  });

  test('grows with an outage up to a limit, and starts over after it', async () => {
    const { circuit } = await circuitWith();
    circuit.forceOpen();
    for (const [passed, spread] of [
      [60_000, 30_000],
      [86_400_000, 300_000],
    ]) {
      await tick(passed);
      const { most } = await delaysOf100(circuit);
      expect(most).toBeGreaterThan(spread / 2);
      expect(most).toBeLessThanOrEqual(spread);
    }
    circuit.reset();
    circuit.forceOpen();
    expect((await delaysOf100(circuit)).most).toBeLessThanOrEqual(1000);
  });

  test('grows under a quota too, which a backlog still uses well', async () => {
    const { circuit } = await circuitWith({ rateLimit: { limit: 1, per: '1s' } });
    const jobs = Array.from({ length: 100 }, recordingJob);
    let done = 0;
    for (const job of jobs) {
      void (async () => {
        while (await offer(circuit, job)) await sleep(job.delays.at(-1));
        done++;
      })();
    }
    // The quota alone takes 100 s. A delay that did not grow would move each job over 30 times.
    await tick(250_000);
    expect(done).toBe(100);
    expect(jobs.flatMap((job) => job.delays).length / 100).toBeLessThan(20);
  });
});

describe('postponeJob', () => {
  test('can be called later, from a fallback of your own', async () => {
    const { circuit } = await circuitWith();
    circuit.forceOpen();
    const job = recordingJob();
    const fallback = (error) => Promise.resolve().then(() => postponeJob(error, job));
    await expect(circuit.execute(() => {}, { fallback })).rejects.toThrow(DelayedError);
    expect(job.delays).toHaveLength(1);
  });

  test("does not take a nested call's refusal for its own, even one that met a fallback", async () => {
    const { circuit } = await circuitWith();
    const inner = circuit.forKey('inner');
    inner.forceOpen();
    const job = recordingJob();
    const work = () => inner.execute(() => {}, { fallback: (error) => Promise.reject(error) });
    expect([(await offer(circuit, job, work)).code, job.delays]).toEqual(['CIRCUIT_OPEN', []]);
  });

  test('leaves maxWait as it is, but for a key that is open', async () => {
    class Service {
      @CircuitBreaker('dep', {
        key: (job) => job.tenant,
        rateLimit: { limit: 1, per: 100 },
        openDuration: 100,
        maxWait: '1s',
        fallback,
      })
      async send(_job) {}
    }
    const { service, registry } = await serviceOf(Service);
    async function send(...tenants) {
      const calls = tenants.map((tenant) => service.send({ ...recordingJob(), tenant }));
      const ends = Promise.all(calls.map(outcomeOf));
      await tick(200);
      return (await ends).map((end) => end?.name ?? 'sent');
    }
    registry.get('dep').forKey('dead').trip();
    expect(await send('dead', 'busy', 'busy')).toEqual(['DelayedError', 'sent', 'sent']);
    registry.get('dep').trip();
    expect(await send(undefined)).toEqual(['sent']);
  });

  test('says so when it is given no job', async () => {
    class Service {
      @CircuitBreaker('dep', { fallback })
      async send(_address) {}
    }
    const { service, registry } = await serviceOf(Service);
    registry.get('dep').forceOpen();
    expect(await outcomeOf(service.send('a@example.com'))).toMatchObject({
      message: expect.stringContaining('first argument is the job'),
      cause: { code: 'CIRCUIT_OPEN' },
    });
  });
});
