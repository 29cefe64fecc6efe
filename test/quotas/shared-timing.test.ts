// A fleet in virtual time, with the real script on a real Redis.
import { install } from '@sinonjs/fake-timers';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { expect, onTestFinished, test } from 'vitest';
import { compile } from '../support/app.js';
import { outcomeOf, sleep } from '../support/calls.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { virtualRedis } from '../support/virtual-redis.js';
import { backlog, fullestSpan, send } from './support.js';

const window = (limit, weighted = false) => ({ limit, per: '1s', shared: true, weighted });

/** `delays` are the instances' distances from Redis, one way. */
async function virtualFleet(delays, rateLimit) {
  const { admin } = await redisServer();
  const redis = virtualRedis(admin);
  const clock = install({
    now: Date.UTC(2030, 0),
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
    // An earlier test's Redis client may still be closing.
    shouldClearNativeTimers: true,
  });
  onTestFinished(() => clock.uninstall());
  async function run(ms) {
    let over = false;
    setTimeout(() => (over = true), ms);
    // oxlint-disable-next-line no-unmodified-loop-condition -- the timer sets it
    while (!over) await clock.nextAsync().then(redis.idle);
  }
  const wires = delays.map((delay) => ({ delay, loses: () => false, cut: false }));
  const circuits: any[] = [];
  for (const wire of wires) {
    const store = new RedisCircuitStore({ client: redis.connect(wire), prefix: 'shop' });
    const { module, registry } = await compile({ store, circuits: { dep: { rateLimit } } });
    void module.init();
    circuits.push(registry.get('dep'));
  }
  // Past the second heartbeat, which tells each the size of the fleet.
  await run(3500);
  const reservations = async () =>
    Number(/cmdstat_get:calls=(\d+)/.exec(await admin.info('commandstats'))?.[1] ?? 0);
  const cut = (isCut) => wires.forEach((wire) => (wire.cut = isCut));
  return { circuits, run, redis, admin, cut, reservations };
}

/** Sends a call that cannot wait every `gap` ms, and notes those that run in `sent`. */
function liveCalls(circuit, count, gap, { cost = 1, sent = [] as any[] } = {}) {
  const work = () => void sent.push({ at: performance.now(), cost });
  for (let i = 1; i <= count; i++) {
    setTimeout(() => void outcomeOf(circuit.execute(work, { cost })), i * gap);
  }
  return sent;
}

describeWith('redis-server', 'shared windows', () => {
  test.each([
    [1, 10, 0.95],
    [6, 10, 0.95],
    [6, 1000, 0.9],
    [20, 10, 0.95],
  ])(
    '%d backlogs with answers in %d ms use %d of the quota, in turns',
    async (size, takes, least) => {
      const { circuits, run } = await virtualFleet(Array(size).fill(0.5), window(40));
      const sent: any[] = [];
      for (const [instance, circuit] of circuits.entries()) {
        const work = () => (sent.push({ at: performance.now(), cost: 1, instance }), sleep(takes));
        for (let i = 0; i < 50 + 250 / size; i++) void circuit.execute(work, { maxWait: '1h' });
      }
      await run(6000);
      expect(fullestSpan(sent, 1000)).toBe(40);
      expect(5000 / (sent[200].at - sent[0].at)).toBeGreaterThan(least);
      for (const instance of circuits.keys()) {
        expect(sent.filter((call) => call.instance === instance).length).toBeGreaterThanOrEqual(4);
      }
    },
  );

  test('one busy instance among idle ones gets it all, and its backlog does not poll', async () => {
    const { circuits, run, reservations } = await virtualFleet([1, 1, 1], window(50));
    const before = await reservations();
    const { sent } = backlog(circuits[0], 1000);
    await run(4500);
    expect(sent).toHaveLength(250);
    expect((await reservations()) - before).toBeLessThan(25);
  });

  test('refused calls do not poll, and are told when a call of their cost fits', async () => {
    const { circuits, run, reservations } = await virtualFleet([1, 1], window(100, true));
    for (const cost of [30, 70]) await Promise.all([send(circuits[0], cost), run(300)]);
    await Promise.all([send(circuits[1], 10), run(10)]);
    const before = await reservations();
    const refusals = await Promise.all([10, 30, 31, 100].map((cost) => send(circuits[1], cost)));
    expect(refusals.map(({ retryAfterMs }) => Math.round(retryAfterMs / 100))).toEqual([
      4, 4, 7, 7,
    ]);
    const sent = liveCalls(circuits[1], 100, 3, { cost: 20 });
    await run(refusals[1].retryAfterMs);
    expect([sent.length, await reservations()]).toEqual([0, before]);
    expect(await Promise.all([send(circuits[1], 30), run(10)])).toContain('ok');
  });

  test('no span holds more than the limit, near Redis or far from it, as its clock steps back', async () => {
    const { circuits, run, redis } = await virtualFleet([0.5, 20, 100], window(100, true));
    const sent: any[] = [];
    for (const [i, circuit] of circuits.entries()) {
      liveCalls(circuit, 70, 70 + i, { cost: 3 + 4 * i, sent });
      backlog(circuit, 20, { cost: 11 - i, sent });
    }
    await run(2500);
    redis.stepClock(-60_000);
    const before = sent.length;
    await run(3000);
    expect(fullestSpan(sent, 1000)).toBeLessThanOrEqual(100);
    expect(sent.length - before).toBeGreaterThan(20);
  });

  test("live calls get past another instance's backlog, once Redis knows of them", async () => {
    const { circuits, run } = await virtualFleet([1, 1], window(20));
    const { sent } = backlog(circuits[0], 600);
    const live = liveCalls(circuits[1], 100, 200);
    await run(20_100);
    expect(live.filter(({ at }) => at > sent[0].at + 2100)).toHaveLength(90);
    expect(sent.length + live.length).toBeGreaterThan(360);
  });

  test.each(['wait', 'cannot wait'])(
    'a large cost is not starved by small ones that %s',
    async (kind) => {
      const { circuits, run } = await virtualFleet([1, 1], window(100, true));
      if (kind === 'wait') backlog(circuits[0], 200, { cost: 5 });
      else liveCalls(circuits[0], 60, 100, { cost: 5 });
      await run(600);
      const { sent } = backlog(circuits[1], 1, { cost: 90 });
      await run(2500);
      expect(sent).toHaveLength(1);
    },
  );

  test('as Redis hangs, one call waits 250 ms, and the next not at all', async () => {
    const { circuits, run, redis } = await virtualFleet([1, 1], window(10));
    redis.stall(5000);
    const start = performance.now();
    const sent = liveCalls(circuits[0], 2, 300);
    await run(700);
    expect(sent.map(({ at }) => Math.round((at - start) / 10) * 10)).toEqual([550, 600]);
  });

  test('without Redis a cost above the share accrues, and afterwards the whole quota is back', async () => {
    const { circuits, run, cut } = await virtualFleet([1, 1, 1, 1], window(100, true));
    cut(true);
    const { sent } = backlog(circuits[0], 30, { cost: 50 });
    await run(6000);
    expect(sent.map(({ at }) => Math.round(at - sent[0].at))).toEqual([0, 2000, 4000]);
    cut(false);
    await run(5000);
    const before = sent.length;
    await run(3100);
    expect(sent.length - before).toBeGreaterThanOrEqual(6);
    expect(fullestSpan(sent, 1000)).toBe(100);
  });

  test.each([1005, 1030, 1500])('backlogs keep the limit as Redis goes after %d ms', async (ms) => {
    const { circuits, run, cut } = await virtualFleet([1, 3], window(40));
    const { sent } = backlog(circuits[0], 200);
    backlog(circuits[1], 200, { sent });
    await run(ms);
    cut(true);
    await run(5000);
    expect(fullestSpan(sent, 1000)).toBe(40);
    expect(sent.length).toBeGreaterThanOrEqual(160);
  });

  test('the first calls may take longer than the margin to reach the provider', async () => {
    const { circuits, run } = await virtualFleet([1, 1], window(10));
    const arrived: any[] = [];
    for (const circuit of circuits) {
      const connected = sleep(400);
      const work = () => connected.then(() => arrived.push({ at: performance.now(), cost: 1 }));
      for (let i = 0; i < 15; i++) void circuit.execute(work, { maxWait: '1h' });
    }
    await run(3000);
    expect([arrived.length, fullestSpan(arrived, 1000)]).toEqual([30, 10]);
  });

  test('what was sent while Redis was away counts once it is back', async () => {
    const { circuits, run, cut } = await virtualFleet([1, 1], { ...window(10), per: '1m' });
    cut(true);
    liveCalls(circuits[0], 4, 100);
    await run(1000);
    cut(false);
    await run(12_000);
    const sent = liveCalls(circuits[1], 10, 10);
    await run(200);
    expect(sent).toHaveLength(6);
  });

  test.each([
    ['runs out of time', { maxWait: 2000 }],
    ['is aborted', { maxWait: '1h' }],
  ])('a large waiter that %s holds no room against other instances', async (_, options) => {
    const { circuits, run } = await virtualFleet([1, 1], { ...window(100_000, true), per: '1m' });
    await Promise.all([send(circuits[0], 10_000, { maxWait: '1h' }), run(100)]);
    const caller = new AbortController();
    void send(circuits[0], 95_000, { ...options, signal: caller.signal });
    await run(1000);
    const early = backlog(circuits[1], 1, { cost: 100 });
    await run(1100);
    expect(early.sent.length).toBeLessThanOrEqual(Number(options.maxWait === 2000));
    caller.abort();
    await run(1100);
    expect(early.sent).toHaveLength(1);
    const late = backlog(circuits[1], 1, { cost: 100 });
    await run(10);
    expect(late.sent).toHaveLength(1);
  });

  test.each([0, 1])('calls whose reply comes too late count once, after %d others', async (n) => {
    const { circuits, run, redis } = await virtualFleet([1], { ...window(1000), per: '1h' });
    const sent = liveCalls(circuits[0], n, 0);
    await run(100);
    redis.stall(400);
    liveCalls(circuits[0], 300, 0, { sent });
    await run(5000);
    liveCalls(circuits[0], 1000, 0, { sent });
    await run(100);
    expect(sent).toHaveLength(1000);
  });

  test("a new backlog leaves room for another instance's live calls from its start", async () => {
    const { circuits, run } = await virtualFleet([1, 1], { ...window(20), per: '1m' });
    liveCalls(circuits[0], 5, 1);
    await run(60_000 + 6000);
    const { sent } = backlog(circuits[1], 100);
    await run(100);
    expect(sent).toHaveLength(15);
  });

  test('a window in Redis stays small, however many calls it holds', async () => {
    const { circuits, run, admin } = await virtualFleet([0], window(1_000_000, true));
    const sent = liveCalls(circuits[0], 600, 2);
    await run(1210);
    const [name] = await admin.keys('*quota*');
    expect(sent).toHaveLength(600);
    expect(await admin.strlen(name)).toBeLessThan(10_000);
  });
});
