// A hang with no timeout gives the fleet no failure to go by, and its probes may never settle.
import { expect, it, onTestFinished } from 'vitest';
import { begin, fail, sleep, succeed } from '../support/calls.js';
import { eventually, fleet, openUnanswered, settled, statesOf } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { play } from '../support/virtual-fleet.js';

/** A probe every 50 ms, which is answered only as the test ends. */
function probeInVain({ circuit }) {
  const calls: any[] = [];
  const timer = setInterval(() => calls.push(begin(circuit)), 50);
  onTestFinished(async () => {
    clearInterval(timer);
    await Promise.all(calls.map((call) => call.succeed()));
  });
}

describeWith('redis-server', 'a fleet whose calls go unanswered', () => {
  it('opens an idle instance, blames no old error, and closes when answers come', async () => {
    const { instances } = await fleet(3, { failureThreshold: 2, openDuration: 300 });
    const [a, b, idle] = instances;
    for (const voter of [a, b]) {
      await fail(voter.circuit);
      await succeed(voter.circuit);
      openUnanswered(voter);
    }
    await eventually(() => idle.circuit.snapshot().reason).toBe('2 instances opened it');
    await eventually(() => idle.registry.history()).not.toEqual([]);
    expect(JSON.stringify(await idle.registry.history())).not.toContain('boom');

    await eventually(() => a.circuit.state).toBe('half-open');
    await succeed(a.circuit, 3);
    await eventually(() => statesOf(instances)).toEqual(['closed', 'half-open', 'closed']);
  });

  it('leaves an instance closed whose calls were answered during the hang', async () => {
    const { instances } = await fleet(4);
    const [a, b, healthy, idle] = instances;
    await succeed(healthy.circuit);
    for (const voter of [a, b]) openUnanswered(voter);
    await eventually(() => idle.circuit.state).toBe('open');
    await settled(instances);
    expect(healthy.events).toEqual([]);
  });

  it('keeps a vote while probes hang, for longer than a failure would count', async () => {
    const { instances } = await fleet(3, { openDuration: 50, probeTimeout: 100 });
    const [early, late, idle] = instances;
    openUnanswered(early);
    probeInVain(early);
    await sleep(5300);
    openUnanswered(late);
    await eventually(() => idle.events[0]?.reason).toBe('2 instances opened it');
  });
});

describeWith('redis-server', 'a hang with no timeout, in virtual time', () => {
  const hang = { from: 5000, to: 45_000 };
  const busy = { every: 50, latency: 20 };
  const sentIn = ({ sent }) => sent.filter((at) => at >= hang.from && at < hang.to).length;

  it('piles up no more calls than with no store, also on a follower, and all recover', async () => {
    // The last one is idle until the others have opened it.
    const members = [...Array(8).fill(busy), { ...busy, startsAt: 15_000 }];
    const outage = { from: 0, to: 0 };
    const scenario = { seed: 1, members, options: { adaptive: true }, outage, hang, until: 60_000 };
    const alone = await play(scenario);
    const together = await play(scenario, (await redisServer()).admin);

    for (const [index, instance] of together.entries()) {
      expect(instance.openings).toBe(1);
      expect(sentIn(instance)).toBeLessThanOrEqual(1.1 * sentIn(alone[index]));
      expect(instance.closedAt).toBeGreaterThanOrEqual(hang.to);
      expect(instance.closedAt).toBeLessThan(hang.to + 5000);
    }
  });
});
