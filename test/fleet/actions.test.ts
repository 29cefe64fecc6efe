import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { expect, it, vi } from 'vitest';
import { serve } from '../support/app.js';
import { fail, sleep, succeed } from '../support/calls.js';
import { eventually, fleet, HEARTBEAT, keyOf, settled, statesOf } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';
import { clientOf, link, redisServer } from '../support/redis.js';

const overridesOf = (instances) => instances.map(({ circuit }) => circuit.snapshot().override);

/** Two instances, and a third that can be cut off. */
async function partitionable() {
  const made = await fleet(2);
  const wire = await link(made.redis.port);
  const loner = await made.join({}, wire.port);
  const cut = async () => {
    wire.cut();
    await eventually(() => loner.health().store).toBe('down');
  };
  return { ...made, loner, cut, mend: wire.mend, everyone: [...made.instances, loner] };
}

describeWith('redis-server', 'manual actions across a fleet', () => {
  it('carries each action to every instance at once, and names who took it', async () => {
    const { instances } = await fleet(3, { store: { syncInterval: '1m' } });
    const seen: any[] = [];
    for (const [i, action] of ['forceOpen', 'forceClosed', 'reset', 'trip', 'reset'].entries()) {
      const { circuit, registry } = instances[i % 2];
      circuit[action](`why ${i}`);
      expect(await registry.synced()).toBe(true);
      await settled(instances);
      seen.push([...new Set(statesOf(instances)), ...new Set(overridesOf(instances))]);
    }
    expect(seen).toEqual([
      ['open', 'open'],
      ['closed', 'closed'],
      ['closed', undefined],
      ['open', undefined],
      ['closed', undefined],
    ]);
    const actions = instances[2].events.filter(({ type }) => type === 'action');
    expect(actions.map(({ instance, reason }) => `${instance} ${reason}`)).toEqual(
      [0, 1, 2, 3, 4].map((i) => `i${i % 2} why ${i}`),
    );
  });

  it('keeps overrides through a restart of the whole fleet, for keys and late circuits', async () => {
    const { instances, join } = await fleet(1);
    const [{ circuit, registry, app }] = instances;
    circuit.forKey('tenant').forceOpen('unpaid');
    registry.getOrCreate('late').forceClosed();
    registry.getOrCreate('lifted').forceOpen();
    registry.get('lifted').reset();
    await app.close();

    const next = await join();
    expect(next.circuit.forKey('tenant').snapshot()).toMatchObject({ reason: 'unpaid' });
    const overrides = ['dep', 'late', 'lifted'].map(
      (name) => next.registry.getOrCreate(name).snapshot().override,
    );
    expect(overrides).toEqual([undefined, 'closed', undefined]);
  });

  it('does not let a new instance reset an outage by an old reset', async () => {
    const { instances, join } = await fleet(2);
    instances[0].circuit.reset();
    await settled(instances);
    for (const { circuit } of instances) await fail(circuit);
    await settled(instances);
    instances.push(await join());
    await settled(instances);
    expect(statesOf(instances)).toEqual(['open', 'open', 'open']);
  });

  it('ends open keys and fresh trips with a reset of the circuit', async () => {
    const { instances, join } = await fleet(2);
    for (const { circuit } of instances) await fail(circuit.forKey('sick'));
    await settled(instances);
    instances[0].circuit.forKey('tripped').trip();
    instances[0].circuit.trip();
    instances[0].circuit.reset();
    await settled(instances);
    instances.push(await join());
    const states = [undefined, 'sick', 'tripped'].flatMap((key) => statesOf(instances, key));
    expect(new Set(states)).toEqual(new Set(['closed']));
  });

  it('recovers from a trip as one, and keeps configure local', async () => {
    const { instances } = await fleet(2, { openDuration: 200 });
    instances[0].circuit.configure({ critical: true });
    instances[0].circuit.trip();
    await eventually(() => statesOf(instances)).toEqual(['half-open', 'half-open']);
    await succeed(instances[1].circuit, 3);
    await eventually(() => statesOf(instances)).toEqual(['closed', 'closed']);
    expect(instances.map(({ health }) => health().circuits.dep.critical)).toEqual([true, false]);
  });

  it('applies an action at once while Redis is away, and shares it later', async () => {
    const { loner, cut, mend, everyone } = await partitionable();
    await cut();
    loner.circuit.forceOpen();
    expect([loner.circuit.state, await loner.registry.synced()]).toEqual(['open', false]);
    mend();
    await eventually(() => overridesOf(everyone)).toEqual(['open', 'open', 'open']);
    expect(await loner.registry.synced()).toBe(true);
  });

  it.each([
    ['the one cut off', 'closed'],
    ['another', 'open'],
  ])('lets the latest action win, when it came from %s', async (latest, winner) => {
    const { loner, cut, mend, everyone } = await partitionable();
    await cut();
    const steps = [() => everyone[0].circuit.forceOpen(), () => loner.circuit.forceClosed()];
    for (const step of latest === 'another' ? steps.reverse() : steps) {
      step();
      await sleep(100);
    }
    mend();
    await eventually(() => loner.registry.synced()).toBe(true);
    await eventually(() => overridesOf(everyone)).toEqual([winner, winner, winner]);
  });

  it.each([
    ['a late reset leaves a later trip', 'reset', 'trip', undefined, 'open'],
    ["a late reset leaves a key's later trip", 'reset', 'trip', 'k', 'open'],
    ['a late trip yields to a later reset', 'trip', 'reset', undefined, 'closed'],
    ["a key's late trip yields to a later reset", 'trip', 'reset', 'k', 'closed'],
  ])('%s', async (_, early, late, key, state) => {
    const { loner, cut, mend, everyone, join } = await partitionable();
    const act = ({ circuit }, action) =>
      circuit.forKey(action === 'trip' ? key : undefined)[action]();
    await cut();
    act(loner, early);
    await sleep(100);
    act(everyone[0], late);
    await settled(everyone.slice(0, 2));
    statesOf(everyone, key);
    mend();
    await eventually(() => loner.registry.synced()).toBe(true);
    await settled(everyone);
    expect(statesOf([...everyone, await join()], key)).toEqual(Array(4).fill(state));
  });

  it('keeps a trip that follows a reset at once', async () => {
    const { instances } = await fleet(2);
    instances[0].circuit.reset();
    instances[0].circuit.trip();
    await settled(instances);
    expect(statesOf(instances)).toEqual(['open', 'open']);
  });

  it("does not let a key's old deadline cut a trip of its circuit short", async () => {
    const { instances } = await fleet(3, { openDuration: 50 });
    for (const { circuit } of instances.slice(0, 2)) await fail(circuit.forKey('k'));
    await sleep(100);
    instances[0].circuit.configure({ openDuration: '1m' });
    instances[0].circuit.trip();
    await settled(instances);
    expect(statesOf(instances, 'k')).toEqual(['open', 'open', 'open']);
  });

  it('reads a full store once for a burst of actions', async () => {
    const { redis, instances } = await fleet(1, { store: { syncInterval: '1m' } });
    const [{ circuit, registry }] = instances;
    const reset = (at) => JSON.stringify({ at, action: 'reset', instance: 'x', session: 'x' });
    const resets = Array.from({ length: 10_000 }, (_, i) => [`["c${i}"]`, reset(i + 1)]);
    await redis.admin.hset(keyOf('actions'), ...resets.flat());
    await redis.admin.config('RESETSTAT');
    for (let i = 0; i < 500; i++) circuit.forKey(i).reset();
    await eventually(() => registry.synced()).toBe(true);
    expect(await redis.admin.info('commandstats')).toContain('cmdstat_hgetall:calls=1,');
    expect(await redis.admin.hmget(keyOf('actions'), '["c999"]', '["c1000"]')).toEqual([
      null,
      reset(1001),
    ]);
  });

  it("orders an action taken during the boot by Redis's clock, not by a skewed one", async () => {
    const { instances, join } = await fleet(1);
    const realNow = Date.now;
    vi.spyOn(Date, 'now').mockImplementation(() => realNow() - 3_600_000);
    instances[0].circuit.forceClosed();
    await instances[0].registry.synced();
    const useFactory = (registry) => registry.get('dep').forceOpen();
    const providers = [{ provide: 'early', useFactory, inject: [CircuitBreakerRegistry] }];
    instances.push(await join({ metadata: { providers } }));
    await eventually(() => overridesOf(instances)).toEqual(['open', 'open']);
  });

  it('does not let an override come back from an instance that missed its reset', async () => {
    const { redis, cut, mend, everyone, loner, join } = await partitionable();
    everyone[0].circuit.forceOpen();
    await eventually(() => overridesOf(everyone)).toEqual(['open', 'open', 'open']);
    await cut();
    everyone[0].circuit.reset();
    await everyone[0].registry.synced();
    await redis.admin.flushall();
    mend();
    await eventually(() => loner.health().store).toBe('up');
    await sleep(5 * HEARTBEAT);
    everyone.push(await join());
    expect(overridesOf(everyone)).toEqual(Array(4).fill(undefined));
  });

  it.each(['everything', 'the actions alone'])(
    'puts overrides back when %s is deleted',
    async (what) => {
      const { redis, instances, join } = await fleet(2);
      instances[0].circuit.forceOpen();
      await settled(instances);
      await (what === 'everything' ? redis.admin.flushall() : redis.admin.del(keyOf('actions')));
      await eventually(() => redis.admin.exists(keyOf('actions'))).toBe(1);
      expect(overridesOf([...instances, await join()])).toEqual(['open', 'open', 'open']);
    },
  );

  it.each(['flushed', 'restored from a backup'])(
    'puts a trip back when Redis is %s',
    async (how) => {
      const { redis, instances, join } = await fleet(2, { openDuration: '10m' });
      for (const { circuit } of instances) await fail(circuit);
      await settled(instances);
      await redis.admin.save();
      instances[0].circuit.trip('maintenance');
      await eventually(() => instances[1].events.at(-1).action).toBe('trip');
      await instances[0].app.close();
      await (how === 'flushed' ? redis.admin.flushall() : redis.stop().then(redis.start));
      await eventually(() => redis.admin.hget(keyOf('circuits'), '["dep"]')).toContain(
        'maintenance',
      );

      const { reason, retryAfterMs } = (await join()).circuit.snapshot();
      expect([reason, retryAfterMs > 540_000]).toEqual(['maintenance', true]);
      expect(instances[1].events.filter(({ type }) => type === 'action')).toHaveLength(1);
    },
  );

  it('publishes a reset although another part of its request fails', async () => {
    const { redis, instances } = await fleet(2, { store: { syncInterval: '1m' } });
    instances[0].circuit.forceOpen();
    await eventually(() => instances[1].circuit.state).toBe('open');
    await settled(instances);
    await redis.admin.set(keyOf('incidents'), 'not a hash');
    instances[0].circuit.reset();
    await eventually(() => instances[1].circuit.state).toBe('closed');
    await eventually(() => instances.flatMap(({ logs }) => logs).join()).toMatch(
      /failed part of a request.*WRONGTYPE/,
    );
    expect(instances[0].health().store).toBe('up');
  });

  it('makes room in a full store by dropping the oldest reset, and never an override', async () => {
    const { redis, instances } = await fleet(1, { store: { syncInterval: '1m' } });
    const [{ circuit, registry }] = instances;
    const entry = (at, action) => JSON.stringify({ at, action, instance: 'x', session: 'x' });
    const overrides = Array.from({ length: 9999 }, (_, i) => [`["c${i}"]`, entry(1, 'force-open')]);
    await redis.admin.hset(keyOf('actions'), '["old"]', entry(2, 'reset'), ...overrides.flat());
    circuit.forKey('a').forceOpen();
    expect(await registry.synced()).toBe(true);
    circuit.forKey('b').forceOpen();
    expect([await registry.synced(), circuit.forKey('b').state]).toEqual([false, 'open']);
    expect(await redis.admin.hlen(keyOf('actions'))).toBe(10_000);
  });

  it('has the admin routes say whether a change has reached the fleet', async () => {
    const redis = await redisServer();
    const store = new RedisCircuitStore({ client: clientOf(redis.port), prefix: 'shop' });
    const admin = CircuitBreakerAdminModule.register({ path: 'ops', unsafeWithoutGuards: true });
    const { url } = await serve({ store, circuits: { dep: {} } }, { imports: [admin] });
    const post = async (action) => {
      const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{}' };
      return (await fetch(`${url}/ops/circuits/dep/${action}`, init)).json();
    };
    expect(await post('force-open')).toMatchObject({ synced: true, circuit: { state: 'open' } });
    redis.pause();
    expect(await post('reset')).toMatchObject({ synced: false, circuit: { state: 'closed' } });
  });
});

describeWith('redis-server', 'the history of a fleet', () => {
  const outline = async ({ registry }) =>
    (await registry.history()).map(
      (entry) => `${entry.instance} ${entry.action ?? `${entry.type} ${entry.trigger}`}`,
    );

  it('tells an outage once, names the instances, and outlives them', async () => {
    const { instances, join } = await fleet(4, { openDuration: 200, successThreshold: 2 });
    for (const { circuit } of instances.slice(0, 2)) {
      await fail(circuit);
      await settled(instances);
    }
    await eventually(() => statesOf(instances)).toEqual(Array(4).fill('half-open'));
    await succeed(instances[3].circuit, 2);
    await eventually(() => instances[2].circuit.state).toBe('closed');
    for (const { app } of instances) await app.close();
    expect(await outline(await join())).toEqual([
      'i3 closed probe',
      'i1 opened fleet',
      'i1 opened failures-in-a-row',
      'i0 opened failures-in-a-row',
    ]);
  });

  it('answers from memory while Redis is away, and then sorts the late entries in', async () => {
    const { loner, cut, mend, everyone } = await partitionable();
    await cut();
    loner.circuit.forceClosed();
    await sleep(100);
    everyone[0].circuit.reset();
    expect(await loner.registry.history()).toMatchObject([{ action: 'force-closed' }]);
    mend();
    await eventually(() => outline(everyone[1])).toEqual(['i0 reset', 'i2 force-closed']);
  });

  it('keeps the last 1,000 entries', async () => {
    const { instances, redis } = await fleet(1);
    const [{ circuit, registry }] = instances;
    for (let i = 0; i < 1100; i++) circuit.reset(String(i));
    await eventually(() => registry.synced()).toBe(true);
    await settled(instances);
    const history = await registry.history();
    expect([history.length, history[0].reason, history[999].reason]).toEqual([1000, '1099', '100']);
    const fields = await redis.admin.hkeys(keyOf('incidents'));
    expect(fields.filter((name) => name.startsWith('action:'))).toHaveLength(1000);
  });
});
