import { Cluster, Redis } from 'ioredis';
import { expect, test, vi } from 'vitest';
import { outcomeOf, sleep } from '../support/calls.js';
import { eventually, fleet, instanceOn } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';
import {
  DOCUMENTED_USER,
  LOGIN,
  redisCluster,
  redisSentinel,
  refusedCommands,
} from '../support/redis-topologies.js';
import { clientOf, link, quiet, redisServer } from '../support/redis.js';
import { freePort } from '../support/upstream.js';
import { send, usedIn } from './support.js';

const calls = (limit, per = '1h') => ({ limit, per, shared: true });
const tokens = (limit) => ({ ...calls(limit), weighted: true });

/** How many of `count` calls at once are served. */
async function served(circuit, count, cost?) {
  const outcomes = await Promise.all(Array.from({ length: count }, () => send(circuit, cost)));
  return outcomes.filter((outcome) => outcome === 'ok').length;
}

/** Heartbeats are slow enough that nobody is taken for dead, and each knows the fleet's size. */
async function fleetOf(size, rateLimit) {
  const { redis, instances, join } = await fleet(size, {
    rateLimit,
    store: { syncInterval: '1s' },
  });
  // A manual action is a request, whose reply has the size.
  for (const { circuit, registry } of instances) {
    circuit.reset();
    await registry.synced();
  }
  return { redis, join, instances, circuits: instances.map(({ circuit }) => circuit) };
}

describeWith('redis-server', 'a shared window on a real Redis', () => {
  test('holds for the fleet and for each key, whatever the clocks say', async () => {
    const { circuits, redis } = await fleetOf(3, [calls(10), tokens(100)]);
    vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 86_400_000);
    const counts = await Promise.all(circuits.map((circuit) => served(circuit, 10, 2)));
    expect(counts[0] + counts[1] + counts[2]).toBe(10);
    expect(usedIn(circuits[2])).toEqual([10, 20]);

    const key = '{tenant} "1"\n';
    expect(await served(circuits[0].forKey(key), 5, 30)).toBe(3);
    expect(await send(circuits[1].forKey(key), 11)).toMatchObject({ code: 'THROTTLED' });
    expect(await send(circuits[1].forKey(key), 10)).toBe('ok');
    const names = await redis.admin.keys('*quota*');
    expect(names).toHaveLength(4);
    for (const name of names) {
      expect(name).toMatch(/^shop:{circuit-breaker}:v1:quota:[\da-f]{32}:3600000:(calls|cost)$/);
      expect(await redis.admin.pttl(name)).toBeGreaterThan(3_500_000);
    }
  });

  test('a call that one window refuses spends nothing of the others, local or shared', async () => {
    const { circuits } = await fleetOf(2, [{ limit: 2, per: '1h' }, calls(10), tokens(100)]);
    await send(circuits[0], 90);
    expect(await served(circuits[1], 1, 20)).toBe(0);
    expect(await served(circuits[1], 5, 1)).toBe(2);
    expect(usedIn(circuits[1])).toEqual([2, 3, 92]);
  });

  test('a call that is cancelled while Redis is asked gives its room back', async () => {
    const redis = await redisServer();
    const wire = await link(redis.port);
    const { circuit } = await instanceOn(clientOf(wire.port), { rateLimit: calls(1) });
    const caller = new AbortController();
    const call = send(circuit, 1, { signal: caller.signal });
    await Promise.resolve();
    caller.abort();
    expect((await call).name).toBe('AbortError');
    await eventually(() => send(circuit)).toBe('ok');
  });

  test('a dry run counts for the fleet, and waits for nothing', async () => {
    const { circuits } = await fleetOf(2, calls(3));
    circuits[0].configure({ enforce: false });
    const work = vi.fn();
    for (let i = 0; i < 5; i++) void circuits[0].execute(work);
    expect(work).toHaveBeenCalledTimes(5);
    await eventually(() => usedIn(circuits[0])).toEqual([3]);
    expect(await served(circuits[1], 1)).toBe(0);
  });

  test('retries and hedges are counted, and a hedge that is no longer needed is not sent', async () => {
    const redis = await redisServer();
    const wire = await link(redis.port);
    const options = { rateLimit: calls(10), failureThreshold: 10 };
    const { circuit } = await instanceOn(clientOf(wire.port), options);
    const hedged = ({ attempt }) => (attempt === 1 ? new Promise(() => {}) : attempt);
    expect(await circuit.execute(hedged, { hedge: { delay: 1 } })).toBe(2);
    await outcomeOf(circuit.execute(() => Promise.reject(new Error()), { retry: { delay: 1 } }));
    expect(usedIn(circuit)).toEqual([5]);

    wire.slow(40);
    const work = vi.fn(() => sleep(10));
    await circuit.execute(work, { hedge: { delay: 1 } });
    await eventually(() => send(circuit, 1).then(() => usedIn(circuit))).toEqual([10]);
    expect(work).toHaveBeenCalledTimes(1);
  });

  test('after a flush, an instance puts back its own use', async () => {
    const { circuits, redis } = await fleetOf(2, calls(10));
    await served(circuits[0], 6);
    await redis.admin.flushall();
    expect(await served(circuits[0], 1)).toBe(1);
    await eventually(() => circuits[1].snapshot().state).toBe('closed');
    expect(await served(circuits[1], 10)).toBe(3);
  });

  test('a key that holds something else is replaced', async () => {
    const { circuits, redis } = await fleetOf(1, calls(3));
    await served(circuits[0], 1);
    const [name] = await redis.admin.keys('*quota*');
    await redis.admin.set(name, 'junk');
    expect(await served(circuits[0], 1)).toBe(1);
    await redis.admin.multi().del(name).hset(name, 'a', 'b').exec();
    expect(await served(circuits[0], 5)).toBe(1);
  });

  test.each(['stop', 'pause'])(
    'each instance keeps to its share after a %s of Redis',
    async (what) => {
      const { circuits, redis } = await fleetOf(2, calls(10));
      await served(circuits[0], 2);
      await redis[what]();
      expect([await served(circuits[0], 10), await served(circuits[1], 10)]).toEqual([3, 5]);
    },
  );

  test('an instance that has never reached Redis takes itself to be alone, and says so', async () => {
    const { circuit, logs } = await instanceOn(clientOf(await freePort()), { rateLimit: calls(4) });
    expect(await served(circuit, 10)).toBe(4);
    expect(
      logs.filter((line) => /^warn: .*Redis has not been reached yet/.test(line)),
    ).toHaveLength(1);
  });

  test('calls go on through a Sentinel failover, after which the limit is exact again', async () => {
    const { master, replica, options: sentinel } = await redisSentinel([DOCUMENTED_USER]);
    const options = { rateLimit: calls(10), store: { syncInterval: '1s' } };
    const join = () => instanceOn(quiet(new Redis({ ...sentinel, ...LOGIN })), options);
    const [one, other] = [await join(), await join()];
    for (const { health } of [one, other]) await eventually(() => health().store).toBe('up');

    await master.stop();
    expect(await served(other.circuit.forKey('during'), 10)).toBe(5);
    await eventually(() => replica.admin.info('replication')).toContain('role:master');
    // Only a count in Redis gives these two. The first instance to reach the new master takes
    // itself to be alone there, so being served more than half the limit would prove nothing.
    let key = 0;
    await eventually(async () => {
      key++;
      return [await served(one.circuit.forKey(key), 7), await served(other.circuit.forKey(key), 7)];
    }).toEqual([7, 3]);
    expect(await refusedCommands([replica])).toEqual([]);
  });

  test('a Cluster needs only the documented rights, and its calls go on when the node dies', async () => {
    const { nodes, seeds } = await redisCluster([DOCUMENTED_USER]);
    const options = { rateLimit: [calls(10), tokens(100)], store: { syncInterval: '1s' } };
    const join = () => instanceOn(quiet(new Cluster(seeds, { redisOptions: LOGIN })), options);
    const [one, other] = [await join(), await join()];
    for (const { health } of [one, other]) await eventually(() => health().store).toBe('up');
    expect([await served(one.circuit, 7, 10), await served(other.circuit, 7, 10)]).toEqual([7, 3]);
    expect(await refusedCommands(nodes)).toEqual([]);
    for (const node of nodes) await node.stop();
    expect(await served(other.circuit.forKey('new'), 10, 10)).toBe(5);
  });
});
