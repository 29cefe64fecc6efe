import * as ioredis6 from 'ioredis';
import * as ioredis5 from 'ioredis5';
import { describe, expect, it } from 'vitest';
import { fail, succeed } from '../support/calls.js';
import { eventually, instanceOn, statesOf } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';
import { clientOf, quiet, redisServer } from '../support/redis.js';
import {
  DOCUMENTED_USER,
  LOGIN,
  redisCluster,
  redisSentinel,
  refusedCommands,
} from '../support/redis-topologies.js';

/** With heartbeats a minute apart, only news can have told the others. */
async function trio(makeClient, syncInterval = '1m') {
  const options = { openDuration: 300, store: { syncInterval } };
  const instances: any[] = [];
  for (let i = 0; i < 3; i++) instances.push(await instanceOn(makeClient(), options));
  await eventually(() => instances.map(({ health }) => health().store)).toEqual(['up', 'up', 'up']);
  return instances;
}

async function expectSharing(instances) {
  for (const { circuit } of instances.slice(0, 2)) await fail(circuit);
  await eventually(() => instances[2].circuit.state).toBe('half-open');
  await eventually(async () => (await succeed(instances[2].circuit), statesOf(instances))).toEqual([
    'half-open',
    'half-open',
    'closed',
  ]);
  instances[0].circuit.forceOpen('last');
  await eventually(() => statesOf(instances)).toEqual(['open', 'open', 'open']);
  await eventually(async () => (await instances[1].registry.history())[0].reason).toBe('last');
}

describeWith('redis-server', "the user's client", () => {
  describe.each<[number, any]>([
    [5, ioredis5],
    [6, ioredis6],
  ])('ioredis %i', (_, { Redis, Cluster }) => {
    it.each([
      {},
      { keyPrefix: 'app:', db: 2 },
      { lazyConnect: true },
      { enableOfflineQueue: false, enableAutoPipelining: true },
    ])('works with %j', async (options: any) => {
      const redis = await redisServer();
      await expectSharing(await trio(() => clientOf(redis.port, options, Redis)));
      const keys = await clientOf(redis.port, { db: options.db }).keys('*');
      const prefixes = keys.map((key) => key.split(':{')[0]);
      expect(new Set(prefixes)).toEqual(new Set([`${options.keyPrefix ?? ''}shop`]));
    });

    it('only warns when its channel is taken away', async () => {
      const redis = await redisServer(['user app on >secret ~* &* +@all']);
      const user = { username: 'app', password: 'secret' };
      const { logs } = await instanceOn(clientOf(redis.port, user, Redis));
      await redis.admin.call('ACL', 'SETUSER', 'app', 'resetchannels');
      await eventually(() => logs).toEqual([expect.stringContaining('cannot subscribe')]);
    });

    it('listens again after its connection is cut', async () => {
      const redis = await redisServer();
      const instances = await trio(() => clientOf(redis.port, {}, Redis));
      await redis.admin.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
      await expectSharing(instances);
    });

    it('works on a cluster of three nodes', async () => {
      const { seeds } = await redisCluster();
      await expectSharing(await trio(() => quiet(new Cluster(seeds, { keyPrefix: 'app:' }))));
    });

    it('spreads fleets over a cluster, if their prefixes are in braces', async () => {
      const { nodes, seeds } = await redisCluster();
      const rateLimit = { limit: 10, per: '1h', shared: true };
      for (const prefix of ['{a}', '{b}', '{c}']) {
        const client = quiet(new Cluster(seeds));
        const { circuit, health } = await instanceOn(client, { rateLimit, store: { prefix } });
        await eventually(() => health().store).toBe('up');
        expect(await succeed(circuit)).toBe('ok');
      }
      const keys = await Promise.all(nodes.map(({ admin }) => admin.keys('*')));
      const fleetsOn = (node) => [...new Set(node.map((key) => key.split(':')[0]))];
      expect(keys.map(fleetsOn)).toEqual([['{b}'], ['{c}'], ['{a}']]);
    });

    it('works on a cluster with the documented rights', async () => {
      const { nodes, seeds } = await redisCluster([DOCUMENTED_USER]);
      await expectSharing(await trio(() => quiet(new Cluster(seeds, { redisOptions: LOGIN }))));
      expect(await refusedCommands(nodes)).toEqual([]);
    });

    it('keeps to its database with the documented rights', async () => {
      const redis = await redisServer([DOCUMENTED_USER]);
      await expectSharing(await trio(() => clientOf(redis.port, { ...LOGIN, db: 3 }, Redis)));
      expect((await redis.admin.info('keyspace')).match(/db\d+/g)).toEqual(['db3']);
      expect(await refusedCommands([redis])).toEqual([]);
    });

    it('goes on sharing after a Sentinel failover', { timeout: 60_000 }, async () => {
      const { master, replica, options } = await redisSentinel([DOCUMENTED_USER]);
      const instances = await trio(() => quiet(new Redis({ ...options, ...LOGIN })), '200ms');
      instances[0].circuit.forKey('k').forceOpen();
      await eventually(() => statesOf(instances, 'k')).toEqual(['open', 'open', 'open']);

      await master.stop();
      await eventually(() => replica.admin.info('replication')).toContain('role:master');
      await eventually(() => instances.map(({ health }) => health().store).join()).toBe('up,up,up');
      await expectSharing(instances);
      instances[1].circuit.reset();
      await eventually(() => statesOf(instances)).toEqual(['closed', 'closed', 'closed']);
      expect(statesOf(instances, 'k')).toEqual(['open', 'open', 'open']);
      expect(await refusedCommands([replica])).toEqual([]);
    });
  });
});
