// A hang with no timeout gives the fleet no failure to go by, and its probes may never settle.
import { expect, it, onTestFinished } from 'vitest';
import { begin, fail, sleep, succeed } from '../support/calls.js';
import { eventually, fleet, openUnanswered, settled, statesOf } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';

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
