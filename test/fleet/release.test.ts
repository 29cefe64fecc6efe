import { expect, it } from 'vitest';
import { fail, sleep, succeed } from '../support/calls.js';
import {
  eventually,
  fleet,
  HEARTBEAT,
  keyOf,
  openUnanswered,
  settled,
  statesOf,
  traffic,
} from '../support/fleet.js';
import { clientOf } from '../support/redis.js';
import { describeEachRelease, describeRelease, releasedInstanceOn } from '../support/release.js';

async function mixedWith(version, olds, news, options = {}) {
  const { redis, instances: current, join } = await fleet(news, options);
  const joinOld = (instance = 'old') =>
    releasedInstanceOn(clientOf(redis.port), { ...options, version, store: { instance } });
  const old: any[] = [];
  for (let i = 0; i < olds; i++) old.push(await joinOld(`old${i}`));
  return { redis, old, current, all: [...old, ...current], join, joinOld };
}

const complaints = (instances) =>
  instances.flatMap(({ logs }) => logs).filter((line) => /store|Redis(?! says)|^error/.test(line));

describeEachRelease('an upgrade from release', (version) => {
  it('opens all that the release stored', async () => {
    const { old, join } = await mixedWith(version, 2, 0);
    old[0].circuit.forKey('unpaid').forceOpen('no money');
    old[0].registry.getOrCreate('cache').forceClosed();
    old[1].circuit.forKey('tripped').trip('by hand');
    for (const { circuit } of old) await fail(circuit);
    await eventually(() => old[0].registry.history()).toContainEqual(
      expect.objectContaining({ reason: '2 instances opened it' }),
    );
    // An outage takes its id from whichever of its two instances a reader puts first.
    const history = await old[0].registry.history();
    for (const entry of history) delete entry.outage;
    for (const { app } of old) await app.close();

    const next = await join();
    const { circuit, registry } = next;
    expect(circuit.snapshot()).toMatchObject({ state: 'open', reason: '2 instances opened it' });
    expect(circuit.forKey('unpaid').snapshot()).toMatchObject({
      override: 'open',
      reason: 'no money',
    });
    expect(circuit.forKey('tripped').snapshot()).toMatchObject({
      state: 'open',
      reason: 'by hand',
    });
    expect(registry.getOrCreate('cache').snapshot().override).toBe('closed');
    expect(await registry.history()).toMatchObject(history);
    expect(complaints([next])).toEqual([]);
  });

  it('reaches a quorum of its own on a ballot that the release left behind', async () => {
    const { redis, old, join } = await mixedWith(version, 2, 0);
    await fail(old[0].circuit);
    await eventually(() => redis.admin.hlen(keyOf('ballots'))).toBe(1);
    const ballots = await redis.admin.hgetall(keyOf('ballots'));
    for (const { app } of old) await app.close();
    await redis.admin.hset(keyOf('ballots'), ballots);

    const all = [await join(), await join(), await join()];
    await fail(all[0].circuit);
    await settled(all);
    expect(statesOf(all)).toEqual(['open', 'closed', 'closed']);
    await fail(all[1].circuit);
    await eventually(() => all[2].circuit.snapshot().reason).toBe('2 instances opened it');
    expect(complaints(all)).toEqual([]);
  });
});

describeRelease('a rolling deploy beside release', (version) => {
  const mixed = (olds, news, options?) => mixedWith(version, olds, news, options);

  it.each([
    ['an old', 0],
    ['a new', 1],
  ])('shares the actions of %s instance, and lets the other lift them', async (_, index) => {
    const { all, join, joinOld } = await mixed(1, 1);
    for (const action of ['forceOpen', 'trip']) {
      all[index].circuit[action]('why');
      await eventually(() => statesOf(all)).toEqual(all.map(() => 'open'));
      all.push(await join(), await joinOld());
      expect(all.map(({ circuit }) => circuit.snapshot().reason)).toEqual(all.map(() => 'why'));
      all[1 - index].circuit.reset();
      await eventually(() => statesOf(all)).toEqual(all.map(() => 'closed'));
    }
    expect(complaints(all)).toEqual([]);
  });

  it.each([
    ['an old', 0, 2],
    ['a new', 2, 0],
  ])('opens on one vote of each kind, when %s instance votes first', async (_, first, second) => {
    const { all } = await mixed(2, 2);
    await fail(all[first].circuit);
    await settled(all);
    expect(statesOf(all)).toEqual(all.map((_, index) => (index === first ? 'open' : 'closed')));
    await fail(all[second].circuit);
    await eventually(() => statesOf(all)).toEqual(all.map(() => 'open'));
  });

  it('has old instances follow the votes of new ones whose calls hang', async () => {
    const { old, current } = await mixed(1, 2);
    for (const instance of current) openUnanswered(instance);
    await eventually(() => old[0].circuit.snapshot().reason).toBe('2 instances opened it');
    await eventually(() => old[0].registry.history()).toContainEqual(
      expect.objectContaining({ type: 'opened', reason: '2 instances opened it' }),
    );
    expect(complaints([...old, ...current])).toEqual([]);
  });

  it('puts back overrides after a flush', async () => {
    const { redis, current, joinOld } = await mixed(1, 1);
    current[0].circuit.forKey('k').forceOpen();
    await current[0].registry.synced();
    await redis.admin.flushall();
    const late = await joinOld();
    await eventually(() => late.circuit.forKey('k').state).toBe('open');
  });

  it.each(['old', 'current'])(
    'closes the healthy while two %s instances stay sick',
    async (kind) => {
      const made = await mixed(3, 3, { openDuration: 100 });
      const { all } = made;
      const sick = made[kind].slice(0, 2);
      const healthy = all.filter((one) => !sick.includes(one));
      for (const { circuit } of sick) await fail(circuit);
      await eventually(() => statesOf(all)).not.toContain('closed');
      let down = true;
      const seen = traffic(all, (index) => down || sick.includes(all[index]));
      await eventually(() => Math.min(...seen.reached)).toBeGreaterThan(0);
      down = false;
      await eventually(() => statesOf(healthy)).toEqual(healthy.map(() => 'closed'));
      await sleep(5 * HEARTBEAT);
      expect(statesOf(healthy)).toEqual(healthy.map(() => 'closed'));
      expect(complaints(all)).toEqual([]);
    },
  );

  it("does not hold a new instance for an old one's long wait", async () => {
    const { old, current, all } = await mixed(2, 1, { openDuration: 100 });
    for (const { circuit } of old) await fail(circuit);
    await eventually(() => statesOf(all)).toEqual(all.map(() => 'half-open'));
    old[0].circuit.configure({ openDuration: '1h' });
    await fail(old[0].circuit);
    await eventually(() => old[0].circuit.snapshot().retryAfterMs).toBeGreaterThan(3_500_000);
    expect(await succeed(current[0].circuit, 3)).toBe('ok');
    await eventually(() => statesOf(all)).toEqual(['half-open', 'half-open', 'closed']);
  });

  it('lets the release open all that a new instance stored, after a rollback', async () => {
    const { current, joinOld } = await mixed(0, 2);
    current[0].circuit.forKey('unpaid').forceOpen('no money');
    current[0].registry.getOrCreate('cache').forceClosed();
    current[1].circuit.forKey('tripped').trip('by hand');
    for (const { circuit } of current) await fail(circuit);
    await eventually(async () => (await joinOld()).circuit.state).toBe('open');
    for (const { app } of current) await app.close();

    const old = await joinOld();
    const reasons = [undefined, 'unpaid', 'tripped'].map(
      (key) => old.circuit.forKey(key).snapshot().reason,
    );
    expect(reasons).toEqual(['2 instances opened it', 'no money', 'by hand']);
    expect(old.registry.getOrCreate('cache').snapshot().override).toBe('closed');
    const actions = (await old.registry.history()).flatMap(({ action }) => action ?? []);
    expect(actions.sort()).toEqual(['force-closed', 'force-open', 'trip']);
    expect(complaints([old])).toEqual([]);
  });

  it('lets an old instance probe and close, while new ones probe in vain', async () => {
    const { old, current, all } = await mixed(1, 8, { openDuration: 100 });
    const seen = traffic(current, () => true);
    await eventually(() => statesOf(all)).not.toContain('closed');
    await eventually(() => Math.min(...seen.reached)).toBeGreaterThan(2);
    await eventually(async () => (await succeed(old[0].circuit), old[0].circuit.state)).toBe(
      'closed',
    );
    expect(complaints(all)).toEqual([]);
  });

  it('closes an old instance that a new one has no reason to follow', async () => {
    const { old, current } = await mixed(3, 1);
    const seen = traffic(current, () => false);
    await eventually(() => seen.reached[0]).toBeGreaterThan(1);
    for (const { circuit } of old.slice(0, 2)) await fail(circuit);
    await eventually(() => old[2].events.map(({ type }) => type)).toEqual(['opened', 'closed']);
    expect(current[0].events).toEqual([]);
  });

  it('lets the release read the history that a new instance writes', async () => {
    const { old, current, all } = await mixed(1, 2);
    for (const { circuit } of current) await fail(circuit);
    await settled(all);
    current[0].circuit.probeNow();
    await succeed(current[0].circuit, 3);
    const outline = async ({ registry }) =>
      (await registry.history()).map(({ action, type }) => action ?? type);
    await eventually(() => outline(old[0])).toEqual([
      'closed',
      'probe-now',
      'opened',
      'opened',
      'opened',
    ]);
    expect(await outline(current[1])).toEqual(await outline(old[0]));
    expect(complaints(all)).toEqual([]);
  });
});
