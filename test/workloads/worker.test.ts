import { Injectable } from '@nestjs/common';
import { Queue, Worker } from 'bullmq';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { expect, onTestFinished, test } from 'vitest';
import { boot } from '../support/app.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { upstream } from '../support/upstream.js';

describeWith('redis-server', 'a BullMQ worker with maxWait', () => {
  test('finishes 50 jobs through a 2 s outage, and only calls that met it use up an attempt', async () => {
    let downUntil,
      metOutage = 0;
    const { url } = await upstream((_, response) => {
      const down = performance.now() < (downUntil ??= performance.now() + 2000);
      metOutage += Number(down);
      response.writeHead(down ? 503 : 200).end();
    });
    @Injectable()
    class Mailer {
      @CircuitBreaker('mail', { adaptive: false, timeout: '5s', maxWait: '1m' })
      async send() {
        const response = await fetch(url);
        if (!response.ok) throw new Error(`HTTP ${response.status}`);
      }
    }
    const { app } = await boot({}, { providers: [Mailer] });
    const connection = { host: '127.0.0.1', port: (await redisServer()).port };
    const queue = new Queue('mail', { connection, defaultJobOptions: { attempts: 3 } });
    await queue.addBulk(Array.from({ length: 50 }, () => ({ name: 'send', data: {} })));
    const worker = new Worker('mail', () => app.get(Mailer).send(), { connection, concurrency: 5 });
    onTestFinished(() => worker.close().then(() => queue.close()));

    await expect.poll(() => queue.getCompletedCount(), { timeout: 25_000, interval: 200 }).toBe(50);
    const attempts = (await queue.getCompleted()).reduce((sum, job) => sum + job.attemptsMade, 0);
    expect(attempts).toBe(50 + metOutage);
    expect(metOutage).toBeLessThan(20);
  });
});
