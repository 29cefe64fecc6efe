import { expect, it } from 'vitest';
import { boom, fail, outcomeOf, sleep, succeed } from '../support/calls.js';
import { commandsRun, eventually, fleet, settled, statesOf } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';

describeWith('redis-server', 'maxWait in a fleet', () => {
  it('serves every waiter after an outage, and only the probes meet it', async () => {
    const { instances } = await fleet(4, { openDuration: 200, maxWait: '25s' });
    for (const { circuit } of instances.slice(0, 2)) await fail(circuit);
    await eventually(() => statesOf(instances)).not.toContain('closed');
    let failures = 0;
    const work = () =>
      sleep(5).then(() => (failures < 5 ? (failures++, Promise.reject(boom)) : 'ok'));
    const calls = instances.flatMap(({ circuit }) =>
      Array.from({ length: 50 }, () => outcomeOf(circuit.execute(work))),
    );
    const outcomes = await Promise.all(calls);
    expect(outcomes.filter((outcome) => outcome !== 'ok')).toEqual(Array(5).fill(boom));
  });

  it("holds waiters while others probe, and wakes them at another's success", async () => {
    const { instances } = await fleet(8, { openDuration: '1h', store: { syncInterval: '1m' } });
    const [waiter, prober] = instances;
    waiter.circuit.configure({ openDuration: 500 });
    for (const { circuit } of instances) await fail(circuit);
    waiter.circuit.configure({ openDuration: '1h' });
    await eventually(async () => {
      for (const { circuit } of instances.slice(1)) await (circuit.probeNow(), fail(circuit));
      return waiter.circuit.snapshot().retryAfterMs;
    }).toBeGreaterThan(60_000);

    const calls = Array.from({ length: 100 }, () =>
      waiter.circuit.execute(() => 'ok', { maxWait: '2h' }),
    );
    await sleep(700);
    expect(waiter.circuit.snapshot().totals.successes).toBe(0);
    prober.circuit.probeNow();
    await succeed(prober.circuit);
    expect(await Promise.all(calls)).toEqual(Array(100).fill('ok'));
  });
});

describeWith('redis-server', 'adaptive circuits in a fleet', () => {
  it('tells Redis nothing of a hiccup, and opens the fleet for an outage', async () => {
    const { redis, instances } = await fleet(3, { adaptive: true, store: { syncInterval: '1m' } });
    const voters = instances.slice(0, 2);
    for (const { circuit } of voters) circuit.configure({ openDuration: 1, successThreshold: 1 });
    await settled(instances);
    const before = await commandsRun(redis.admin);
    for (const { circuit } of voters) {
      await fail(circuit);
      await sleep(5);
      await succeed(circuit);
    }
    await sleep(1200);
    expect(voters[1].events.map(({ type }) => type)).toContain('opened');
    expect(statesOf(voters)).toEqual(['closed', 'closed']);
    expect((await commandsRun(redis.admin)) - before).toBe(0);

    for (const { circuit } of voters) await fail(circuit);
    await eventually(() => instances[2].circuit.state).not.toBe('closed');
  });
});

describeWith('redis-server', 'what a fleet tells of an outage', () => {
  it('keeps its start, through failed probes and for a newcomer', async () => {
    const { instances, join } = await fleet(3, { openDuration: 50 });
    await fail(instances[0].circuit);
    const openedAt = Date.parse(instances[0].circuit.snapshot().openedAt);
    await sleep(1000);
    await fail(instances[1].circuit);
    await eventually(() =>
      fail(instances[2].circuit).then(() => instances[2].circuit.snapshot().totals.failures),
    ).toBe(3);
    for (const { circuit } of [...instances, await join()]) {
      expect(Math.abs(Date.parse(circuit.snapshot().openedAt) - openedAt)).toBeLessThan(500);
    }
  });

  it('gives the entries of one outage one id, and names who opened it', async () => {
    const { instances } = await fleet(3);
    for (let outage = 0; outage < 2; outage++) {
      for (const { circuit } of instances.slice(0, 2)) await fail(circuit);
      await eventually(async () => (await instances[2].registry.history())[0]?.trigger).toBe(
        'fleet',
      );
      instances[2].circuit.reset();
      await eventually(() => statesOf(instances)).toEqual(Array(3).fill('closed'));
      await settled(instances);
    }
    const changes = (await instances[0].registry.history()).filter(({ type }) => type !== 'action');
    const [last, first] = [changes[0].outage, changes.at(-1).outage];
    expect(first).not.toBe(last);
    expect(changes.map(({ outage }) => outage)).toEqual([
      ...Array(4).fill(last),
      ...Array(4).fill(first),
    ]);
    expect(changes[1]).toMatchObject({ trigger: 'fleet', instances: ['i0', 'i1'] });
  });

  it('sends a probe that a person asked for, whoever else has probed', async () => {
    const { instances } = await fleet(3);
    for (const { circuit } of instances.slice(0, 2)) await fail(circuit);
    await eventually(() => instances[2].circuit.state).toBe('open');
    for (const { circuit } of instances) {
      circuit.probeNow();
      expect(await fail(circuit)).toBe(boom);
      await settled(instances);
    }
  });
});
