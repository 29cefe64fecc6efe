import { Controller, Get, Global, Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { boot, serve, tick, useFakeTime } from '../support/app.js';
import { begin, boom, deferred, never, outcomeOf, sleep } from '../support/calls.js';

/** A circuit in an app whose shutdown, once begun, stays in `hook` until `finish()`. */
async function lingering(options, hook = 'beforeApplicationShutdown') {
  useFakeTime();
  const held = deferred();
  @Global()
  @Module({})
  class Lingering {
    [hook] = () => held.promise;
  }
  const { app, registry, logs } = await boot(
    { circuits: { dep: options } },
    { imports: [Lingering] },
  );
  onTestFinished(() => held.resolve());
  let closed;
  const shutDown = () => ((closed = app.close()), tick());
  const finish = () => (held.resolve(), closed);
  return { circuit: registry.get('dep'), shutDown, finish, logs };
}

/** Starts calls, and collects each one's code or value with the time that it took. */
function timed(circuit, count, work: any = () => 'ok') {
  const startedAt = performance.now();
  const ends: any[] = [];
  for (let i = 0; i < count; i++) {
    void outcomeOf(circuit.execute(work)).then((end) =>
      ends.push([end.code ?? end, performance.now() - startedAt]),
    );
  }
  return ends;
}

const failingOnce = () => vi.fn().mockRejectedValueOnce(boom).mockResolvedValue('ok');

describe.each(['onModuleDestroy', 'beforeApplicationShutdown', 'onApplicationShutdown'])(
  'while a shutdown is in %s',
  (hook) => {
    test('short retries go on, for old calls and new ones', async () => {
      const retry = { delay: 200, jitter: false };
      const { circuit, shutDown } = await lingering({ retry }, hook);
      const old = timed(circuit, 1, failingOnce());
      await tick(100);
      await shutDown();
      await tick(60_000);
      const late = timed(circuit, 1, failingOnce());
      await tick(200);
      expect([...old, ...late]).toEqual(Array(2).fill(['ok', 200]));
    });

    test('workers keep their pace under a quota, and lose nothing', async () => {
      const options = { rateLimit: { limit: 10, per: '1s' }, maxWait: '1m' };
      const { circuit, shutDown } = await lingering(options, hook);
      let done = 0;
      const workers = Array.from({ length: 5 }, async () => {
        for (let i = 0; i < 40; i++) await circuit.execute(() => done++);
      });
      await shutDown();
      await tick(22_000);
      await Promise.all(workers);
      expect(done).toBe(200);
    });
  },
);

describe('a job that is under way as a shutdown begins', () => {
  const job = { adaptive: true, timeout: '5s', maxWait: '1h', retry: { attempts: 10 } };
  const codesOf = (ends) => ends.map(([end]) => end);

  test.each([
    ['an adaptive limit', job],
    ['a bulkhead', { ...job, bulkhead: { maxConcurrent: 10 } }],
    ['a quota', { ...job, rateLimit: { limit: 100, per: '4s' } }],
  ])('is served whole under %s, with its retries', async (_, options) => {
    const { circuit, shutDown, finish, logs } = await lingering(options);
    let attempts = 0;
    const workers = Array(10).fill(Promise.resolve());
    const work = async () => {
      const turn = attempts++;
      await (workers[turn % 10] = workers[turn % 10].then(() => sleep(100)));
      if (turn % 100 === 99) throw boom;
      return 'ok';
    };
    const ends = timed(circuit, 1500, work);
    await shutDown();
    await tick(120_000);
    await finish();
    expect(codesOf(ends)).toEqual(Array(1500).fill('ok'));
    expect(logs.join()).not.toContain('dropped');
  });

  test('lets a later call go first', async () => {
    const options = { bulkhead: { maxConcurrent: 1 }, maxWait: '4s' };
    const { circuit, shutDown } = await lingering(options);
    timed(circuit, 30, () => sleep(100, 'ok'));
    await shutDown();
    await tick(50);
    const late = timed(circuit, 1);
    await tick(50);
    expect(late).toEqual([['ok', 50]]);
  });

  test('ends 5 s after it has stopped moving, and one line says what was dropped', async () => {
    const options = { bulkhead: { maxConcurrent: 1 }, maxWait: '1h', timeout: '10s' };
    const { circuit, shutDown, finish, logs } = await lingering(options);
    const ends = timed(circuit, 4, never);
    await shutDown();
    await tick(15_000);
    expect(ends).toEqual([['TIMEOUT', 10_000], ...Array(3).fill(['BULKHEAD_FULL', 15_000])]);
    await finish();
    expect(logs.filter((line) => line.includes('dropped'))).toEqual([
      expect.stringMatching(/^warn: Circuit "dep": the shutdown dropped 3 calls/),
    ]);
  });
});

describe('a shutdown is not held up', () => {
  test('by a backlog that comes during it, for more than 5 s', async () => {
    const options = { bulkhead: { maxConcurrent: 1 }, maxWait: '1h' };
    const { circuit, shutDown } = await lingering(options);
    await shutDown();
    const ends = timed(circuit, 100, () => sleep(900, 'ok'));
    await tick(5400);
    expect(ends.filter(([end]) => end === 'ok')).toHaveLength(6);
    expect(ends.filter(([end]) => end !== 'ok')).toEqual(Array(94).fill(['BULKHEAD_FULL', 5000]));
  });

  test('by many short retries, for more than 5 s', async () => {
    const retry = { attempts: 100, delay: 900, factor: 1, jitter: false };
    const { circuit, shutDown } = await lingering({ retry, failureThreshold: 100 });
    await shutDown();
    const ends = timed(circuit, 1, () => Promise.reject(boom));
    await tick(10_000);
    expect(ends).toEqual([[boom, 4500]]);
  });

  test('at all by a long retry delay', async () => {
    const { circuit, shutDown } = await lingering({ retry: { delay: '6s', jitter: false } });
    const old = timed(circuit, 1, failingOnce());
    await tick();
    await shutDown();
    const late = timed(circuit, 1, failingOnce());
    await tick();
    expect([...old, ...late]).toEqual(Array(2).fill([boom, 0]));
  });

  test('after its last hook', async () => {
    const options = { bulkhead: { maxConcurrent: 1 }, maxWait: '1h', retry: { jitter: false } };
    const { circuit, shutDown, finish } = await lingering(options);
    await shutDown();
    const retrying = timed(circuit, 1, failingOnce());
    await tick();
    begin(circuit);
    const waiting = timed(circuit, 1);
    await finish();
    await tick();
    expect([...retrying, ...waiting]).toEqual([
      [boom, 0],
      ['BULKHEAD_FULL', 0],
    ]);
    expect(vi.getTimerCount()).toBe(0);
  });
});

test.each([
  ['an open circuit', 'CIRCUIT_OPEN', (circuit) => circuit.trip()],
  ['a kill switch', 'CIRCUIT_OPEN', (circuit) => circuit.forceOpen()],
  ['a spent quota', 'THROTTLED', (circuit) => circuit.execute(() => {})],
])('a wait for %s ends as shutdown begins, and a later one after 1 s', async (_, code, block) => {
  const options = { rateLimit: { limit: 1, per: '1m' }, openDuration: '1m', maxWait: '1h' };
  const { circuit, shutDown } = await lingering(options);
  await block(circuit);
  const old = timed(circuit, 2);
  await shutDown();
  expect(old).toEqual(Array(2).fill([code, 0]));
  for (let round = 0; round < 2; round++) {
    const late = timed(circuit, 2);
    await tick(1000);
    expect(late).toEqual(Array(2).fill([code, 1000]));
  }
});

test('a wait for a probe that is about to go is served in a shutdown', async () => {
  const { circuit, shutDown } = await lingering({ openDuration: 300, maxWait: 500 });
  circuit.trip();
  const ends = timed(circuit, 3);
  await shutDown();
  await tick(300);
  expect(ends).toEqual(Array(3).fill(['ok', 300]));
});

test("routes with a short retry or wait are served in Terminus's grace period", async () => {
  let tries = 0;
  @Controller()
  class Routes {
    @Get('retries')
    @CircuitBreaker('flaky', { retry: { delay: 5 } })
    async retries() {
      if (tries++ % 2 === 0) throw boom;
    }

    @Get('waits')
    @CircuitBreaker('narrow', { bulkhead: { maxConcurrent: 1 }, maxWait: '5s' })
    async waits() {
      await sleep(10);
    }
  }
  let statuses;
  const visit = (path) => fetch(`${url}/${path}`).then(({ status }) => status);
  class Customers {
    // In the hook in which Terminus waits, so the server stays up however slow the machine is.
    async beforeApplicationShutdown() {
      if (statuses) return;
      statuses = await Promise.all(Array(6).fill('waits').map(visit));
      for (let i = 0; i < 3; i++) statuses.push(await visit('retries'));
    }
  }
  const imports = [TerminusModule.forRoot({ gracefulShutdownTimeoutMs: 50 })];
  const { app, url } = await serve({}, { imports, controllers: [Routes], providers: [Customers] });
  await (app as any).close('SIGTERM');
  expect(statuses).toEqual(Array(9).fill(200));
});
