import * as ioredis6 from 'ioredis';
import * as ioredis5 from 'ioredis5';
import { describe, expect, it } from 'vitest';
import { fail, sleep, succeed } from '../support/calls.js';
import { eventually, fleet, HEARTBEAT, instanceOn, settled, statesOf } from '../support/fleet.js';
import { lossyLink } from '../support/lossy-link.js';
import { describeWith } from '../support/programs.js';
import { clientOf, link, quiet, redisServer } from '../support/redis.js';
import {
  DOCUMENTED_USER,
  LOGIN,
  redisSentinel,
  redisWithReplica,
} from '../support/redis-topologies.js';

describeWith('redis-server', "the store's connections", () => {
  describe.each<[number, any]>([
    [5, ioredis5],
    [6, ioredis6],
  ])('with ioredis %i', (_, { Redis }) => {
    it('leaves a lazy client for the app to connect, and then uses it', async () => {
      const { redis, instances } = await fleet(1);
      instances[0].circuit.forceOpen();
      await instances[0].registry.synced();
      const client = clientOf(redis.port, { lazyConnect: true }, Redis);
      const providers = [{ provide: 'cache', useValue: { onModuleInit: () => client.connect() } }];
      const lazy = await instanceOn(client, { metadata: { providers } });
      await eventually(() => lazy.circuit.state).toBe('open');
      lazy.circuit.reset();
      await eventually(() => instances[0].circuit.state).toBe('closed');
      await lazy.app.close();
      const connections = async () => (await redis.admin.call('CLIENT', 'LIST')) as string;
      await eventually(async () => (await connections()).trim().split('\n')).toHaveLength(4);
    });

    it('runs a request once when it is sent twice', async () => {
      const options = { store: { syncInterval: '1m' } };
      const { redis, instances } = await fleet(2, options);
      const wire = await lossyLink(redis.port);
      const decider = await instanceOn(clientOf(wire.port, {}, Redis), options);
      await fail(instances[0].circuit);
      await settled(instances);

      wire.loseAnswerTo('"vote"');
      await fail(decider.circuit);
      await eventually(async () => (await decider.registry.history())[0].trigger).toBe('fleet');
      expect(wire.lost()).toBe(1);
      expect(await decider.registry.history()).toHaveLength(3);
    });

    it('leaves a demoted master, with reconnectOnError', async () => {
      const { master, replica } = await redisWithReplica();
      let port = master.port;
      const endpoint = await link(() => port);
      const options = { reconnectOnError: (error) => error.message.includes('READONLY') };
      const { circuit, events } = await instanceOn(clientOf(endpoint.port, options, Redis));
      const other = await instanceOn(clientOf(replica.port));

      port = replica.port;
      await replica.admin.call('REPLICAOF', 'NO', 'ONE');
      await master.admin.call('REPLICAOF', '127.0.0.1', replica.port);
      await eventually(() => events.map(({ status }) => status)).toEqual(['down', 'up']);
      circuit.forceOpen();
      await eventually(() => other.circuit.state).toBe('open');
    });

    it('rejoins after a client that does not resend has dropped a command', async () => {
      const { redis, instances } = await fleet(1);
      const wire = await lossyLink(redis.port);
      const client = clientOf(wire.port, { autoResendUnfulfilledCommands: false }, Redis);
      const { circuit, events } = await instanceOn(client);
      wire.loseAnswerTo('"lifetime"');
      await eventually(() => events.map(({ status }) => status)).toEqual(['down', 'up']);
      circuit.forceOpen();
      await eventually(() => instances[0].circuit.state).toBe('open');
    });

    it('leaves a frozen master, with failoverDetector', { timeout: 60_000 }, async () => {
      const { master, replica, options: found } = await redisSentinel();
      const options = { ...found, failoverDetector: true };
      const pair = [
        await instanceOn(quiet(new Redis(options))),
        await instanceOn(quiet(new Redis(options))),
      ];
      await eventually(() => pair.map(({ health }) => health().store)).toEqual(['up', 'up']);
      master.pause();
      pair[0].circuit.forceOpen();
      await eventually(() => replica.admin.info('replication')).toContain('role:master');
      await eventually(() => pair[1].circuit.state).toBe('open');
    });

    it('needs no more rights than the docs name', async () => {
      const redis = await redisServer([DOCUMENTED_USER]);
      const join = () => instanceOn(clientOf(redis.port, LOGIN, Redis), { openDuration: 100 });
      const first = await join();
      await fail(first.circuit.forKey('alone'));
      await settled([{ client: redis.admin }]);
      const instances = [first, await join(), await join()];
      for (const { circuit } of instances.slice(0, 2)) await fail(circuit);
      await eventually(() => instances[2].circuit.state).toBe('half-open');
      await succeed(instances[2].circuit, 3);
      first.circuit.forceOpen();
      await eventually(() => statesOf(instances)).toEqual(['open', 'open', 'open']);
      expect(await instances[1].registry.history()).not.toEqual([]);
      await first.app.close();
      expect(await redis.admin.call('ACL', 'LOG')).toEqual([]);
    });
  });

  it.each([
    ['is full', ['CONFIG', 'SET', 'maxmemory', '1'], ['CONFIG', 'SET', 'maxmemory', '0'], /OOM/],
    ['is a read-only replica', undefined, ['REPLICAOF', 'NO', 'ONE'], /read only/],
  ])('obeys a kill switch, but no vote, where Redis %s', async (_, harm, mend, reason) => {
    const { redis, instances, join } = await fleet(2);
    instances[0].circuit.forKey('k').forceOpen('unpaid');
    for (const { circuit } of instances) await fail(circuit);
    await settled(instances);
    let server = redis;
    if (harm) await redis.admin.call(...(harm as [string]));
    else {
      await redis.admin.config('SET', 'repl-diskless-sync-delay', '0');
      server = await redisServer([`replicaof 127.0.0.1 ${redis.port}`]);
      await eventually(() => server.admin.info('replication')).toContain('master_link_status:up');
    }

    const { circuit, health, logs } = await join({}, server.port);
    expect(circuit.forKey('k').snapshot()).toMatchObject({ override: 'open', reason: 'unpaid' });
    expect([circuit.state, health().store]).toEqual(['closed', 'down']);
    expect(logs).toContainEqual(expect.stringMatching(reason));
    await server.admin.call(...(mend as [string]));
    await eventually(() => [circuit.state, health().store]).toEqual(['open', 'up']);
  });

  it('names the actions that are lost at shutdown, and only those', async () => {
    const { redis, instances } = await fleet(1);
    const [{ circuit, registry, app, logs }] = instances;
    circuit.forKey('shared').forceOpen();
    await registry.synced();
    await redis.stop();
    await sleep(2 * HEARTBEAT);
    circuit.forKey('line\nbreak').forceOpen();
    circuit.trip();
    await app.close();
    expect(logs.at(-1)).toBe(
      'warn: Shutting down, and these actions may not have reached other instances: ' +
        'force-open of Circuit "dep", key "line\\nbreak"; trip of Circuit "dep". ' +
        'Repeat them on an instance that is running.',
    );
  });
});
