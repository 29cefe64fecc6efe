import { expect, it } from 'vitest';
import { fail, sleep } from '../support/calls.js';
import { eventually, fleet, HEARTBEAT, keyOf, settled, statesOf } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';
import { link } from '../support/redis.js';

const KEYS = 10_000;

/** A store whose table of verdicts is full. */
async function full(open: boolean) {
  const made = await fleet(0);
  const now = Date.now();
  const verdict = { generation: 1, open, since: now, deadline: now + 60_000, reason: 'stored' };
  const entries = Array.from({ length: KEYS }, (_, i) => [
    `["dep","${i}"]`,
    JSON.stringify(verdict),
  ]);
  await made.redis.admin.hset(keyOf('circuits'), ...entries.flat());
  return made;
}

const pagesRead = async (admin) =>
  Number(/cmdstat_(?:hscan|hgetall):calls=(\d+)/.exec(await admin.info('commandstats'))?.[1] ?? 0);

describeWith('redis-server', 'a store with 10,000 verdicts', () => {
  it('gives a newcomer the kill switches first, and then all the rest', async () => {
    const { redis, join } = await full(true);
    const other = await join();
    other.circuit.forKey('unpaid').forceOpen();
    await other.registry.synced();
    const wire = await link(redis.port);
    wire.slow(30);
    const { circuit } = await join({}, wire.port);
    await eventually(() => circuit.forKey('unpaid').state).toBe('open');
    const opened = () => Array.from({ length: KEYS / 20 }, (_, i) => circuit.forKey(i * 20).state);
    expect(opened()).toContain('closed');
    wire.slow(0);
    await eventually(() => opened().includes('closed')).toBe(false);
  });

  it('does not read it all again because news is on its way', async () => {
    const { redis, join } = await full(true);
    const wire = await link(redis.port);
    const [near, far] = [await join(), await join({}, wire.port)];
    await eventually(() => redis.admin.hget(keyOf('meta'), 'circuitsCursor')).toBe('0');
    await eventually(async () => {
      await redis.admin.config('RESETSTAT');
      await sleep(3 * HEARTBEAT);
      return pagesRead(redis.admin);
    }).toBe(0);

    wire.slow(40);
    for (let i = 0; i < 100; i++) {
      near.circuit.forKey(`new ${i}`).forceOpen();
      await sleep(15);
    }
    await eventually(() => far.circuit.forKey('new 99').state).toBe('open');
    expect(await pagesRead(redis.admin)).toBe(0);
  });

  it('drops closed verdicts to make room for a trip, or for a quorum', async () => {
    const { join } = await full(false);
    const instances = [await join(), await join(), await join()];
    instances[0].circuit.forKey('tripped').trip();
    for (const { circuit } of instances.slice(0, 2)) await fail(circuit);
    await eventually(() => statesOf(instances, 'tripped')).toEqual(['open', 'open', 'open']);
    await eventually(() => statesOf(instances)).toEqual(['open', 'open', 'open']);
  });

  it('reports a trip that there is no room for', async () => {
    const { join } = await full(true);
    const instances = [await join(), await join()];
    const [{ circuit, registry, logs }] = instances;
    circuit.forKey('tripped').trip();
    await settled(instances);
    expect(await registry.synced()).toBe(false);
    expect(statesOf(instances, 'tripped')).toEqual(['open', 'closed']);
    expect([...logs, ...instances[1].logs]).toContain(
      'warn: Redis already holds the limit of 10000 circuits and keys, so this action applies on this instance only: trip of Circuit "dep", key "tripped". Reset some keys, or use fewer.',
    );
  });
});
