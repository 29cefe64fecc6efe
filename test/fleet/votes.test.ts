import { expect, it } from 'vitest';
import { fail, sleep, succeed } from '../support/calls.js';
import { eventually, fleet, HEARTBEAT, keyOf, settled, statesOf } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';
import { link } from '../support/redis.js';

describeWith('redis-server', 'whose openings count', () => {
  it.each(['the same name', 'another name'])(
    'counts a process once that is killed and restarts under %s',
    async (name) => {
      const { redis, instances, join } = await fleet(3);
      const wire = await link(redis.port);
      const killed = await join(
        { store: { instance: 'the same name', syncInterval: '1m' } },
        wire.port,
      );
      await fail(killed.circuit);
      await eventually(() => redis.admin.hlen(keyOf('ballots'))).toBe(1);
      wire.cut();
      await sleep(10);
      const restarted = await join({ store: { instance: name } });
      await fail(restarted.circuit);
      await sleep(5 * HEARTBEAT);
      expect(statesOf(instances)).toEqual(['closed', 'closed', 'closed']);
      await fail(instances[0].circuit);
      await eventually(() => instances[2].circuit.snapshot().reason).toBe('2 instances opened it');
    },
  );

  it('counts a vote from before the other voter started, once its instance is heard from', async () => {
    const { instances, join } = await fleet(2, { store: { syncInterval: 500 } });
    await fail(instances[0].circuit);
    await settled(instances);
    await fail((await join()).circuit);
    await eventually(() => instances[1].circuit.state).toBe('open');
  });

  it('learns from the others that a voter is not alone, when Redis has evicted the list', async () => {
    const { redis, instances, join } = await fleet(3, { store: { syncInterval: '1m' } });
    await redis.admin.del(keyOf('instances'));
    const sick = await join();
    await fail(sick.circuit);
    await sleep(5 * HEARTBEAT);
    expect(statesOf([...instances, await join()])).toEqual(Array(4).fill('closed'));
    expect(instances.flatMap(({ events }) => events)).toEqual([]);
  });

  it('takes no vote from a follower that has not had a success since the last outage', async () => {
    const { instances } = await fleet(6, { openDuration: 100, successThreshold: 1 });
    const [a, b, c, d, e, idle] = instances;
    for (const { circuit } of [a, b]) await fail(circuit);
    await eventually(() => statesOf(instances)).not.toContain('closed');
    await eventually(() =>
      succeed(c.circuit).then(() => c.circuit.snapshot().totals.successes && c.events.at(-1)?.type),
    ).toBe('closed');
    await eventually(() => statesOf([d, e, idle])).toEqual(['closed', 'closed', 'closed']);
    for (const { circuit } of [d, e]) await fail(circuit);
    await sleep(5 * HEARTBEAT);
    expect(statesOf([c, idle])).toEqual(['closed', 'closed']);

    for (const { circuit } of [d, e]) await succeed(circuit);
    for (const { circuit } of [d, e]) await fail(circuit);
    await eventually(() => idle.circuit.state).not.toBe('closed');
  });
});
