import { expect, it, onTestFinished, vi } from 'vitest';
import { begin, fail, sleep, succeed } from '../support/calls.js';
import {
  commandsRun,
  eventually,
  fleet,
  HEARTBEAT,
  settled,
  statesOf,
  traffic,
} from '../support/fleet.js';
import { describeWith } from '../support/programs.js';

const all = (count, state) => Array(count).fill(state);
const failOn = (instances, key?) =>
  Promise.all(instances.map(({ circuit }) => fail(key ? circuit.forKey(key) : circuit)));

describeWith('redis-server', 'opening across a fleet', () => {
  it('leaves one sick instance of five alone, and opens all for the second', async () => {
    const { instances } = await fleet(5);
    await fail(instances[0].circuit);
    await sleep(5 * HEARTBEAT);
    expect(statesOf(instances)).toEqual(['open', ...all(4, 'closed')]);
    await fail(instances[1].circuit);
    await eventually(() => statesOf(instances)).toEqual(all(5, 'open'));
    expect(instances[4].events).toMatchObject([
      { type: 'opened', trigger: 'fleet', reason: '2 instances opened it' },
    ]);
  });

  it('leaves an instance closed that succeeded just before, until a call of its own fails', async () => {
    const { instances } = await fleet(4, { failureThreshold: 5 });
    const [, , busy, idle] = instances;
    await succeed(busy.circuit);
    await sleep(20);
    await Promise.all(instances.slice(0, 2).map(({ circuit }) => fail(circuit, 5)));
    await eventually(() => idle.circuit.state).toBe('open');
    await settled(instances);
    expect(busy.circuit.state).toBe('closed');
    await fail(busy.circuit);
    expect(busy.events).toMatchObject([{ type: 'opened', trigger: 'fleet' }]);
  });

  it('opens one key everywhere, also where it is first used later', async () => {
    const { instances } = await fleet(3);
    await failOn(instances.slice(0, 2), 'tenant');
    await settled(instances);
    expect(statesOf(instances, 'tenant')).toEqual(all(3, 'open'));
    expect([...statesOf(instances), ...statesOf(instances, 'other')]).toEqual(all(6, 'closed'));
  });

  it('needs a quarter of the instances that use a circuit, not of the fleet', async () => {
    const { instances } = await fleet(40, { store: { syncInterval: 500 } });
    const circuits = (name) => instances.map(({ registry }) => registry.getOrCreate(name));
    const [rare, common] = [circuits('rare'), circuits('common')];
    await Promise.all([...rare.slice(0, 3), ...common].map((circuit) => succeed(circuit)));
    await sleep(1200);

    await Promise.all([...rare.slice(0, 2), ...common.slice(0, 9)].map((one) => fail(one)));
    await eventually(() => rare[39].state).toBe('open');
    await settled(instances);
    expect(common[39].state).toBe('closed');
    await fail(common[9]);
    await eventually(() => common[39].state).toBe('open');
  });

  it('takes a quorum that is given', async () => {
    const { instances } = await fleet(4, { store: { quorum: 3 } });
    await failOn(instances.slice(0, 2));
    await settled(instances);
    expect(instances[3].circuit.state).toBe('closed');
    await fail(instances[2].circuit);
    await eventually(() => instances[3].circuit.state).toBe('open');
  });

  it('lets a lone instance decide for those to come, also once it is left alone', async () => {
    const { instances, join } = await fleet(2);
    await sleep(2 * HEARTBEAT);
    await fail(instances[0].circuit);
    await instances[1].app.close();
    await sleep(10 * HEARTBEAT);
    expect((await join()).circuit.state).toBe('open');
  });

  it('counts no vote of a dry run, or of an instance that has recovered or left', async () => {
    const { instances, join } = await fleet(4);
    const [recovered, gone, sick, healthy] = instances;
    const brief = await join({ openDuration: 1, successThreshold: 1 });
    const dry = await join({ enforce: false });
    await failOn([dry, brief]);
    await sleep(5);
    await succeed(brief.circuit);
    await settled([dry, brief]);
    await fail(gone.circuit);
    await gone.app.close();
    await fail(sick.circuit);
    await settled([sick, healthy]);
    expect(statesOf([dry, sick, healthy, recovered])).toEqual(['open', 'open', 'closed', 'closed']);
  });

  it('gives a new instance the state and the deadline, which no skewed clock moves', async () => {
    const { instances, join } = await fleet(2);
    await failOn(instances);
    await sleep(300);
    const realNow = Date.now;
    for (const skew of [3_600_000, -3_600_000]) {
      vi.spyOn(Date, 'now').mockImplementation(() => realNow() + skew);
      instances.push(await join());
      vi.restoreAllMocks();
      expect(instances.at(-1).circuit.state).toBe('open');
    }
    await settled(instances);
    const waits = instances.map(({ circuit }) => circuit.snapshot().retryAfterMs);
    expect(Math.max(...waits)).toBeLessThan(59_750);
    expect(Math.max(...waits) - Math.min(...waits)).toBeLessThan(250);
  });

  it('holds for a circuit that an instance creates later', async () => {
    const { instances } = await fleet(3);
    for (const { registry } of instances.slice(0, 2)) await fail(registry.getOrCreate('late'));
    await settled(instances);
    expect(instances[2].registry.getOrCreate('late').state).toBe('open');
  });

  it('sends Redis nothing for calls, closed or open', async () => {
    const { instances, redis } = await fleet(2, { store: { syncInterval: '1m' } });
    const commandsForCalls = async () => {
      await settled(instances);
      const before = await commandsRun(redis.admin);
      await succeed(instances[0].circuit, 1000);
      await succeed(instances[0].circuit.forKey('new'), 10);
      await sleep(50);
      return (await commandsRun(redis.admin)) - before;
    };
    expect(await commandsForCalls()).toBe(0);
    await failOn(instances);
    expect(await commandsForCalls()).toBe(0);
  });
});

describeWith('redis-server', 'recovering across a fleet', () => {
  async function halfOpenFleet(size, options = {}) {
    const made = await fleet(size, { openDuration: 300, ...options });
    await failOn(made.instances.slice(0, 2));
    await eventually(() => statesOf(made.instances)).toEqual(all(size, 'half-open'));
    return made;
  }

  it('sends each probe at once, with no word from Redis', async () => {
    const { instances, redis } = await halfOpenFleet(4);
    redis.pause();
    expect(instances.map(({ circuit }) => begin(circuit).started)).toEqual(all(4, true));
  });

  it('closes when one instance does, and then has its voters prove themselves', async () => {
    const { instances } = await halfOpenFleet(5);
    for (const { circuit } of instances.slice(2)) expect(await succeed(circuit, 2)).toBe('ok');
    await settled(instances);
    expect(statesOf(instances)).toEqual(all(5, 'half-open'));
    await succeed(instances[2].circuit);
    await eventually(() => statesOf(instances)).toEqual([
      ...all(2, 'half-open'),
      ...all(3, 'closed'),
    ]);
    await succeed(instances[0].circuit, 3);
    expect(statesOf(instances.slice(0, 2))).toEqual(['closed', 'half-open']);
  });

  it('limits the probes of an instance only once a call of its own has failed', async () => {
    const { instances } = await halfOpenFleet(3, { halfOpenMaxCalls: 2 });
    const [voter, , follower] = instances;
    const batchOn = ({ circuit }) => Array.from({ length: 10 }, () => begin(circuit));
    const started = (calls) => calls.filter((call) => call.started).length;
    const calls = batchOn(follower);
    expect([started(batchOn(voter)), started(calls)]).toEqual([2, 10]);
    await calls[0].fail();
    expect(follower.circuit.state).toBe('open');
    await eventually(() => follower.circuit.state).toBe('half-open');
    expect(started(batchOn(follower))).toBe(2);
  });

  it('keeps the wait after a failed probe to the instance that chose it', async () => {
    const { instances } = await halfOpenFleet(3);
    instances[2].circuit.configure({ openDuration: '1h' });
    await fail(instances[2].circuit);
    await settled(instances);
    await eventually(() => succeed(instances[0].circuit)).toBe('ok');
    expect(instances[2].circuit.snapshot().retryAfterMs).toBeGreaterThan(3_500_000);
  });

  it('lets a quiet instance close, beside busy ones whose probes hang', async () => {
    const { instances } = await halfOpenFleet(3, { probeTimeout: 500 });
    const quiet = instances[2];
    await succeed(quiet.circuit);
    const hang = setInterval(() => instances.slice(0, 2).map(({ circuit }) => begin(circuit)), 5);
    onTestFinished(() => clearInterval(hang));
    for (let i = 0; i < 20 && quiet.circuit.state !== 'closed'; i++) {
      await sleep(230);
      await succeed(quiet.circuit);
    }
    await eventually(() => quiet.circuit.state).toBe('closed');
  });

  it('closes three of five and keeps them closed, while two stay sick', async () => {
    const { instances } = await halfOpenFleet(5, { openDuration: 100 });
    const healthy = instances.slice(2);
    const seen = traffic(instances, (index) => index < 2);
    await eventually(() => statesOf(healthy)).toEqual(all(3, 'closed'));
    for (const { events } of healthy) events.length = 0;
    const probed = seen.reached[0];
    await eventually(() => seen.reached[0]).toBeGreaterThan(probed + 10);
    expect(healthy.flatMap(({ events }) => events)).toEqual([]);
    expect(statesOf(instances.slice(0, 2))).not.toContain('closed');
  });

  it('lets a quiet healthy instance close it, between the probes of busy sick ones', async () => {
    const { instances } = await halfOpenFleet(3, { openDuration: 50 });
    const quiet = instances[2];
    traffic(instances.slice(0, 2), () => true);
    for (let i = 0; i < 25 && quiet.circuit.state !== 'closed'; i++) {
      await sleep(450);
      await succeed(quiet.circuit);
      await settled([quiet]);
    }
    expect(quiet.circuit.state).toBe('closed');
  });

  it('probes a dead dependency from every instance, and closes them all when it is back', async () => {
    const { instances } = await halfOpenFleet(4, { openDuration: 50 });
    let down = true;
    const seen = traffic(instances, () => down);
    await eventually(() => Math.min(...seen.reached)).toBeGreaterThan(1);
    down = false;
    await eventually(() => statesOf(instances)).toEqual(all(4, 'closed'));
  });
});
