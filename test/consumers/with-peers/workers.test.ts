import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { NestFactory } from '@nestjs/core';
import { type Job, Queue, type WorkerOptions } from 'bullmq';
import {
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
  type CircuitOptions,
} from 'nestjs-circuit-breaker';
import { connection, until } from './redis.js';

const opened: { close(): Promise<void> }[] = [];

afterEach(async () => {
  for (const resource of opened.splice(0)) await resource.close();
}, 30_000);

async function workerApp(
  name: string,
  options: CircuitOptions,
  work: (job: Job) => unknown,
  worker: Pick<WorkerOptions, 'limiter'> = {},
) {
  @Processor(name, { concurrency: 5, drainDelay: 1, ...worker })
  class Jobs extends WorkerHost {
    @CircuitBreaker(name)
    async process(job: Job) {
      return work(job);
    }
  }
  const imports = [
    CircuitBreakerModule.forRoot({ defaults: options }),
    BullModule.forRoot({ connection }),
    BullModule.registerQueue({ name }),
  ];
  const root = { module: class Root {}, imports, providers: [Jobs] };
  const app = await NestFactory.createApplicationContext(root, {
    logger: false,
    abortOnError: false,
  });
  await app.get<Queue>(getQueueToken(name)).waitUntilReady();
  // Not the app's own, which closes with it.
  const queue = new Queue(name, { connection });
  opened.push(queue);
  const add = (count: number) =>
    queue.addBulk(Array.from({ length: count }, () => ({ name, data: {} })));
  return { app, queue, add, circuit: app.get(CircuitBreakerRegistry).get(name) };
}

it('finishes the jobs that wait for a quota as the app shuts down', async () => {
  let runs = 0;
  const options = { rateLimit: { limit: 2, per: 200 }, maxWait: '1m' };
  const { app, queue, add } = await workerApp('quota', options, () => runs++);
  await add(100);
  await until(() => runs >= 4);
  await app.close();
  expect(await queue.getJobCounts()).toMatchObject({ completed: runs, failed: 0, delayed: 0 });
}, 30_000);

it('makes the retries that jobs have left as the app shuts down', async () => {
  const met = new Set<unknown>();
  const options = { retry: { attempts: 2, delay: 500, jitter: false }, failureThreshold: 100 };
  const { app, queue, add } = await workerApp('retry', options, (job) => {
    if (met.has(job.id)) return;
    met.add(job.id);
    throw new Error('Try again');
  });
  await add(5);
  await until(() => met.size === 5);
  await app.close();
  expect(await queue.getJobCounts()).toMatchObject({ completed: 5, failed: 0 });
}, 30_000);

it("postpones refused jobs, which use up none of the worker's limiter", async () => {
  const limiter = { max: 30, duration: 3_600_000 };
  const { app, queue, add, circuit } = await workerApp('outage', {}, () => {}, { limiter });
  opened.push(app);
  circuit.forceOpen();
  await add(20);
  await until(() => circuit.snapshot().totals.refused >= 20);
  circuit.reset();
  await until(async () => (await queue.getCompletedCount()) === 20);
  expect(await queue.getJobCounts()).toMatchObject({ failed: 0, delayed: 0 });
}, 30_000);

/** A repeatable job where BullMQ has those, since their ticks are the harder ones to postpone. */
function repeat(queue: Queue, schedule: { every: number; limit?: number }): Promise<unknown> {
  const anyVersion: any = queue;
  return anyVersion.getRepeatableJobs
    ? anyVersion.add('tick', {}, { repeat: schedule })
    : anyVersion.upsertJobScheduler('tick', schedule);
}

it('runs a postponed series with a limit of 3 three times', async () => {
  let runs = 0;
  const { app, queue, circuit } = await workerApp('series', { openDuration: 600 }, () => runs++);
  opened.push(app);
  circuit.trip();
  await repeat(queue, { every: 100, limit: 3 });
  await until(
    async () => runs >= 3 && !(await queue.getJobCountByTypes('delayed', 'waiting', 'active')),
  );
  expect(runs).toBe(3);
}, 30_000);

it('piles up no ticks in an outage', async () => {
  const { app, queue, circuit } = await workerApp('ticks', {}, () => {});
  opened.push(app);
  circuit.forceOpen();
  await repeat(queue, { every: 50 });
  await until(() => circuit.snapshot().totals.refused >= 12);
  // The next tick, and at most one that is postponed.
  expect(await queue.getDelayedCount()).toBeLessThanOrEqual(2);
}, 30_000);
