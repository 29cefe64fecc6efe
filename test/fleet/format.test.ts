import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { Redis } from 'ioredis';
import { expect, it } from 'vitest';
import { fail } from '../support/calls.js';
import { eventually, fleet, keyOf, settled, statesOf } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';

describeWith('redis-server', 'what is stored', () => {
  // Users have data like this. It must open in every later release: add to it, and change nothing.
  it('opens version 1', async () => {
    const { redis, join } = await fleet(0);
    const deadline = Date.now() + 60_000;
    await redis.admin
      .multi()
      .hset(keyOf('meta'), { epoch: 'e', version: 1798230000000 })
      .hset(keyOf('actions'), {
        '["dep","t1"]':
          '{"at":1798230000000.5,"action":"force-open","reason":"unpaid","instance":"a","session":"s"}',
        '["dep","t2"]': '{"at":1798230000001,"action":"reset","instance":"a","session":"s"}',
      })
      .hset(keyOf('circuits'), {
        '["dep"]': `{"generation":1798230000000,"open":true,"since":1798230000000,"deadline":${deadline},"reason":"2 instances opened it"}`,
      })
      .xadd(
        keyOf('history'),
        '*',
        'item',
        '{"id":"s:1","entry":{"type":"action","circuit":"dep","key":"t1","at":"2026-12-25T20:20:00.000Z","action":"force-open","reason":"unpaid","instance":"a"},"stamp":1798230000000.5}',
      )
      .exec();

    const { circuit, registry } = await join();
    expect(circuit.snapshot()).toMatchObject({ state: 'open', reason: '2 instances opened it' });
    expect(circuit.forKey('t1').snapshot()).toMatchObject({ override: 'open', reason: 'unpaid' });
    expect(circuit.forKey('t2').state).toBe('closed');
    expect(await registry.history()).toEqual([
      {
        type: 'action',
        circuit: 'dep',
        key: 't1',
        at: '2026-12-25T20:20:00.000Z',
        action: 'force-open',
        reason: 'unpaid',
        instance: 'a',
      },
    ]);
  });

  it('expires all but actions and history', async () => {
    const { redis, instances } = await fleet(2);
    for (const { circuit } of instances) await fail(circuit);
    await fail(instances[0].circuit.forKey('voted'));
    instances[0].circuit.forKey('forced').forceOpen();
    await settled(instances);
    const lasting: string[] = [];
    const keys = await redis.admin.keys('*');
    for (const key of keys) if ((await redis.admin.pttl(key)) < 0) lasting.push(key);
    expect(keys).toEqual(
      expect.arrayContaining(['meta', 'circuits', 'ballots'].map((k) => keyOf(k))),
    );
    expect(lasting.sort()).toEqual([keyOf('actions'), keyOf('history')]);
  });

  it('sweeps out verdicts and ballots that nobody has touched for ten minutes', async () => {
    const { redis, instances } = await fleet(2);
    for (const { circuit } of instances) await fail(circuit);
    await settled(instances);
    const old = { generation: 1, open: false, since: 1, deadline: 1, reason: '' };
    const ballot = {
      votes: { dead: true },
      leases: {},
      failed: [],
      silent: {},
      successes: 0,
      graceUntil: 0,
    };
    await redis.admin.hset(keyOf('circuits'), '["old"]', JSON.stringify(old));
    await redis.admin.hset(keyOf('ballots'), '["old"]', JSON.stringify({ ...ballot, touched: 1 }));
    await redis.admin.hset(keyOf('meta'), 'sweepAt', 0);
    await eventually(() => redis.admin.hkeys(keyOf('circuits'))).toEqual(['["dep"]']);
    expect(await redis.admin.hkeys(keyOf('ballots'))).toEqual([]);
  });

  it('skips what it cannot read, with one warning, and goes on', async () => {
    const { redis, instances, join } = await fleet(1);
    instances[0].circuit.forKey('k').forceOpen();
    await settled(instances);
    await instances[0].app.close();
    for (const key of ['circuits', 'ballots', 'actions']) {
      await redis.admin.hset(keyOf(key), { '["dep"]': '{"open":1', nonsense: '7', '[]': 'null' });
    }
    await redis.admin.xadd(keyOf('history'), '*', 'item', '{"entry":3}');
    const pair = [await join(), await join()];
    await redis.admin.publish(`${keyOf('meta')}:0`, 'hello');

    expect(pair[1].circuit.forKey('k').state).toBe('open');
    expect(await pair[1].registry.history()).toHaveLength(1);
    expect(pair[1].logs.filter((line) => line.includes('Ignored a value in Redis'))).toHaveLength(
      1,
    );
    for (const { circuit } of pair) await fail(circuit);
    await settled(pair);
    expect((await join()).circuit.state).toBe('open');
  });

  it('keeps apart prefixes, names and keys, whatever they hold', async () => {
    const { instances, join } = await fleet(2);
    const strangers = [
      await join({ store: { prefix: 'shop:a' } }),
      await join({ store: { prefix: 'sho{p' } }),
    ];
    const texts = ['a', 'a:b', 'b', '{a}', '*', 'a b', 'a","b', '\ud800', '\ud801', '__proto__'];
    const cellsOf = ({ registry }) =>
      texts.flatMap((name) =>
        [undefined, '', ...texts].map((key) => registry.getOrCreate(name).forKey(key)),
      );
    const chosen = (i) => i % 12 > 0 && i % 5 === 0;
    cellsOf(instances[0]).forEach((cell, i) => chosen(i) && cell.forceOpen(`${i} \udc00`));
    await instances[0].registry.synced();
    await settled(instances);

    const reasons = (instance) => cellsOf(instance).map((cell) => cell.snapshot().reason);
    expect(reasons(instances[1])).toEqual(reasons(instances[0]));
    expect(reasons(instances[1]).filter(Boolean)).toHaveLength(22);
    expect(strangers.flatMap(reasons).filter(Boolean)).toEqual([]);
    expect(statesOf(strangers)).toEqual(['closed', 'closed']);
  });
});

it.each([
  [{ client: {} }, 'client is {}, but must be an ioredis client'],
  [{ prefix: undefined }, 'prefix is undefined'],
  [{ prefix: 'a{}' }, 'free of {}'],
  [{ quorum: 0 }, 'quorum is 0'],
  [{ syncInterval: '2m' }, 'a duration from 50 ms to a minute'],
  [{ leaseWait: '1s' }, "there is no option 'leaseWait'"],
  [{ qorum: 2 }, 'the known options are client, prefix, quorum'],
])('refuses a store with %j', (options: any, message) => {
  const client = new Redis({ lazyConnect: true });
  expect(() => new RedisCircuitStore({ client, prefix: 'shop', ...options })).toThrow(message);
});
