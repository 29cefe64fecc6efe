import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { Registry } from 'prom-client';
import { expect, it } from 'vitest';
import { fail, sleep, succeed } from '../support/calls.js';
import {
  eventually,
  fleet,
  HEARTBEAT,
  instanceOn,
  keyOf,
  settled,
  statesOf,
} from '../support/fleet.js';
import { describeWith } from '../support/programs.js';
import { clientOf, redisServer } from '../support/redis.js';

const storesOf = (instances) => [...new Set(instances.map(({ health }) => health().store))];

const MISHAPS = {
  paused: [(redis) => redis.pause(), (redis) => redis.resume()],
  restarted: [(redis) => redis.stop(), (redis) => redis.start()],
  'out of memory': [
    (redis) => redis.admin.config('SET', 'maxmemory', '1'),
    (redis) => redis.admin.config('SET', 'maxmemory', '0'),
  ],
};

describeWith('redis-server', 'a fleet whose Redis fails', () => {
  it.each(Object.keys(MISHAPS))(
    'decides alone while it is %s, and then shares again',
    async (how) => {
      const { redis, instances } = await fleet(4);
      await MISHAPS[how][0](redis);
      await eventually(() => storesOf(instances)).toEqual(['down']);
      expect(instances[2].health().status).toBe('up');

      for (const { circuit } of instances.slice(0, 2)) await fail(circuit);
      expect([statesOf(instances), await succeed(instances[2].circuit)]).toEqual([
        ['open', 'open', 'closed', 'closed'],
        'ok',
      ]);
      await sleep(4 * HEARTBEAT);
      await MISHAPS[how][1](redis);
      // The third has had a success since the failures, and the fourth has made no call.
      await eventually(() => statesOf(instances)).toEqual(['open', 'open', 'closed', 'open']);
      await eventually(() => storesOf(instances)).toEqual(['up']);
      const news = instances[2].events.filter(({ type }) => type === 'store');
      expect(news.map(({ status }) => status)).toEqual(['down', 'up']);
    },
  );

  it('says so once each way: as an event, a log line and a metric', async () => {
    const registry = new Registry();
    const metadata = { imports: [CircuitBreakerPrometheusModule.register({ registry })] };
    const { redis, instances } = await fleet(1, { metadata });
    const [{ events, logs }] = instances;
    const metric = async () => /^circuit_breaker_store_up (\d)/m.exec(await registry.metrics())![1];
    expect(await metric()).toBe('1');
    await redis.stop();
    await eventually(metric).toBe('0');
    await sleep(5 * HEARTBEAT);
    await redis.start();
    await eventually(metric).toBe('1');
    expect(events).toMatchObject([
      { status: 'down', reason: expect.any(String) },
      { status: 'up' },
    ]);
    expect(logs).toEqual([
      expect.stringMatching(/^warn: Redis is unavailable/),
      expect.stringMatching(/^log: Redis is available again/),
    ]);
  });

  it('boots without Redis, and joins when it comes', async () => {
    const { redis, join } = await fleet(0);
    await redis.stop();
    const instances = [await join(), await join()];
    expect([storesOf(instances), await succeed(instances[0].circuit)]).toEqual([['down'], 'ok']);
    expect(instances[1].logs).toEqual([expect.stringContaining('Redis is unavailable')]);
    instances[0].circuit.forceOpen();
    await redis.start();
    await eventually(() => instances[1].circuit.state).toBe('open');
  });

  it('does not go back to an outage that ended while Redis was away', async () => {
    const { redis, instances, join } = await fleet(2, { openDuration: 100 });
    for (const { circuit } of instances) await fail(circuit);
    await settled(instances);
    redis.pause();
    await eventually(() => storesOf(instances)).toEqual(['down']);
    for (const { circuit } of instances) await succeed(circuit, 3);
    redis.resume();
    await eventually(() => storesOf(instances)).toEqual(['up']);
    await settled(instances);
    expect(statesOf([...instances, await join()])).toEqual(['closed', 'closed', 'closed']);
  });

  it('does not go back to an outage, or an override, that a backup brings back', async () => {
    const { redis, instances, join } = await fleet(2, { openDuration: 100 });
    for (const { circuit } of instances) await fail(circuit);
    instances[0].circuit.forKey('k').forceOpen();
    await settled(instances);
    await redis.admin.save();
    instances[0].circuit.forKey('k').reset();
    for (const { circuit } of instances) {
      await eventually(async () => (await succeed(circuit), circuit.state)).toBe('closed');
    }
    await settled(instances);
    await redis.stop();
    await redis.start();
    await sleep(5 * HEARTBEAT);
    await eventually(() => storesOf(instances)).toEqual(['up']);
    instances.push(await join());
    expect([...statesOf(instances), ...statesOf(instances, 'k')]).toEqual(Array(6).fill('closed'));
  });

  it('does not take a sick instance for the whole fleet, just after a flush', async () => {
    const { redis, instances, join } = await fleet(2, { store: { syncInterval: '1m' } });
    const sick = await join({ store: { syncInterval: 200 } });
    await fail(sick.circuit);
    await redis.admin.flushall();
    await eventually(() => redis.admin.zcard(keyOf('instances'))).toBe(3);
    await settled([...instances, sick]);
    expect(statesOf(instances)).toEqual(['closed', 'closed']);
  });

  it.each(['meta', 'circuits', 'ballots', 'instances'])(
    'recovers as one with %s deleted',
    async (key) => {
      const { redis, instances } = await fleet(3, { openDuration: 200 });
      for (const { circuit } of instances.slice(0, 2)) await fail(circuit);
      await eventually(() => instances[2].circuit.state).not.toBe('closed');
      await redis.admin.del(keyOf(key));
      await eventually(async () => {
        for (const { circuit } of instances) await succeed(circuit);
        return statesOf(instances);
      }).toEqual(['closed', 'closed', 'closed']);
      instances[0].circuit.forceOpen();
      await eventually(() => instances[2].circuit.state).toBe('open');
    },
  );

  it('shares by heartbeat where the user may not publish or subscribe', async () => {
    const redis = await redisServer(['user app on >secret ~* resetchannels +@all -@pubsub']);
    const make = () => instanceOn(clientOf(redis.port, { username: 'app', password: 'secret' }));
    const [one, other] = [await make(), await make()];
    expect(other.logs).toEqual([expect.stringContaining('cannot subscribe')]);
    one.circuit.forceOpen();
    await eventually(() => other.circuit.state).toBe('open');
    await one.app.close();
    expect(await redis.admin.zcard(keyOf('instances'))).toBe(1);
  });

  it("closes its own connection and no other, and leaves even after the user's client", async () => {
    const { redis, instances } = await fleet(2);
    const connections = async () =>
      ((await redis.admin.call('CLIENT', 'LIST')) as string).trim().split('\n').length;
    const [one, other] = instances;
    expect(await connections()).toBe(5);
    await one.app.close();
    await eventually(connections).toBe(4);
    expect([await one.client.ping(), one.client.listenerCount('ready')]).toEqual(['PONG', 0]);

    await other.client.quit();
    other.circuit.forceOpen();
    await other.app.close();
    expect(await redis.admin.zcard(keyOf('instances'))).toBe(0);
    expect(await redis.admin.hkeys(keyOf('actions'))).toEqual(['["dep"]']);
  });

  it('shuts down while Redis is frozen', async () => {
    const { redis, instances } = await fleet(1);
    redis.pause();
    await expect(instances[0].app.close()).resolves.toBeUndefined();
  });
});
