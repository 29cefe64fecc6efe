import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import type { Queue } from 'bullmq';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { expect, onTestFinished } from 'vitest';
import { compile } from './app.js';
import { redisServer } from './redis.js';

/** An app whose worker runs `work` on the circuit `jobs`, with a Redis of its own. */
export async function workerApp(options, work, { circuits = {}, ...worker }: any = {}) {
  @Processor('jobs', { concurrency: 5, ...worker })
  class Jobs extends WorkerHost {
    @CircuitBreaker('jobs', options)
    async process(job, token?) {
      return work(job, token);
    }
  }
  const connection = { host: '127.0.0.1', port: (await redisServer()).port };
  const imports = [BullModule.forRoot({ connection }), BullModule.registerQueue({ name: 'jobs' })];
  const { module, registry } = await compile({ circuits }, { imports, providers: [Jobs] });
  const app = await module.init();
  onTestFinished(() => app.close());
  const queue = app.get<Queue>(getQueueToken('jobs'));
  return { registry, circuit: registry.get('jobs'), queue, processor: app.get(Jobs) };
}

export const jobsNamed = (name, count, opts = {}) =>
  Array.from({ length: count }, () => ({ name, data: {}, opts }));

export const untilCounts = (queue: Queue, counts) =>
  expect.poll(() => queue.getJobCounts(), { timeout: 20_000 }).toMatchObject(counts);
