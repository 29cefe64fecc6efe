import { once } from 'node:events';
import { get } from 'node:http';
import { Queue } from 'bullmq';
import { expect, onTestFinished, test } from 'vitest';
import { jobsNamed } from '../support/bullmq.js';
import { runProgram } from '../support/child.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { upstream } from '../support/upstream.js';

const until = (read) => expect.poll(read, { timeout: 15_000 });

/** A process whose worker has started on 1,000 jobs of one attempt each. */
async function working({ status = 200, grace = 0, postpones = false }) {
  const provider: any = { mails: 0 };
  const { url } = await upstream((request, response) => {
    if (request.url === '/slow') return (provider.slow = response);
    provider.mails++;
    response.writeHead(status).end();
  });
  const { port } = await redisServer();
  const queue = new Queue('mail', { connection: { host: '127.0.0.1', port } });
  onTestFinished(() => queue.close());
  const settings = JSON.stringify({ redisPort: port, url, grace, postpones });
  const child = await runProgram('shop-with-worker', settings);
  const [shop] = await once(child, 'message');
  await queue.addBulk(jobsNamed('mail', 1000));
  await until(() => provider.mails).toBeGreaterThanOrEqual(5);
  const exited = once(child, 'exit');
  /** Gives the number of mails that were sent before the shutdown began. */
  async function terminate() {
    child.kill('SIGTERM');
    await once(child, 'message');
    return provider.mails;
  }
  return { provider, queue, shop, terminate, exited };
}

describeWith('redis-server', 'a SIGTERM to a worker with 1,000 jobs', () => {
  test("fails none of them in Terminus's grace period", async () => {
    const { provider, queue, terminate, exited } = await working({ grace: 1500 });
    const before = await terminate();
    expect(await exited).toEqual([null, 'SIGTERM']);
    expect(provider.mails).toBeGreaterThan(before);
    const counts = { failed: 0, active: 0, completed: provider.mails };
    expect(await queue.getJobCounts()).toMatchObject(counts);
  });

  test('fails none of them while a slow request is in flight', async () => {
    const { provider, queue, shop, terminate, exited } = await working({});
    const answered = once(get(`${shop}/slow`, { agent: false }), 'response');
    await until(() => provider.slow).toBeDefined();
    const before = await terminate();
    await until(() => provider.mails).toBeGreaterThan(before + 20);
    provider.slow.end();
    expect((await answered)[0].resume().statusCode).toBe(200);
    await exited;
    const counts = { failed: 0, active: 0, completed: provider.mails };
    expect(await queue.getJobCounts()).toMatchObject(counts);
  });

  test('fails only those that were sent, in an outage', async () => {
    const outage = { status: 503, grace: 1500, postpones: true };
    const { provider, queue, terminate, exited } = await working(outage);
    await terminate();
    await exited;
    const { failed, delayed, waiting } = await queue.getJobCounts();
    expect([failed, failed + delayed + waiting]).toEqual([provider.mails, 1000]);
    expect(delayed).toBeGreaterThan(0);
  });

  test('does not burn through the backlog, in an outage with a fallback that rethrows', async () => {
    const { queue, terminate, exited } = await working({ status: 503, grace: 1500 });
    await terminate();
    await exited;
    // Each of its five slots loses a job a second.
    expect(await queue.getWaitingCount()).toBeGreaterThan(940);
  });
});
