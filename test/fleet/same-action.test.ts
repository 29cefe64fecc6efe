import { expect, it } from 'vitest';
import { begin, sleep, succeed } from '../support/calls.js';
import { eventually, fleet, settled } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';

const ADAPTIVE = {
  adaptive: true,
  failureThreshold: undefined,
  openDuration: undefined,
  timeout: '10s',
};

/** How many of 50 calls at once are let through. */
async function admitted({ circuit }) {
  const calls = Array.from({ length: 50 }, () => begin(circuit));
  const count = calls.filter(({ started }) => started).length;
  await Promise.all(calls.map((call) => call.succeed()));
  return count;
}

describeWith('redis-server', 'an action on one instance of an adaptive circuit', () => {
  it.each([
    ['reset', undefined],
    ['forceClosed', undefined],
    ['reset', 'forceOpen'],
    ['reset', 'trip'],
  ])('leaves every instance free after %s, which follows %s', async (action, before) => {
    const { instances } = await fleet(2, ADAPTIVE);
    for (const { circuit } of instances) await succeed(circuit, 30);
    for (const step of [before, action]) {
      if (step) instances[0].circuit[step]();
      await settled(instances);
    }
    expect(await Promise.all(instances.map(admitted))).toEqual([50, 50]);
  });

  it('lifts the limit of another instance by a reset', async () => {
    const { instances } = await fleet(2, ADAPTIVE);
    const [operator, limited] = instances;
    const tooMany = Object.assign(new Error('Too Many Requests'), { response: { status: 429 } });
    // The provider takes four calls at once, and the load varies.
    let inFlight = 0;
    async function work() {
      if (inFlight >= 4) throw tooMany;
      inFlight++;
      await sleep(5);
      inFlight--;
    }
    const burst = (size) =>
      Promise.allSettled(Array.from({ length: size }, () => limited.circuit.execute(work)));
    await eventually(async () => {
      for (const size of [2, 3, 4, 6]) await burst(size);
      return limited.circuit.snapshot().limit;
    }).toBeDefined();

    operator.circuit.reset();
    await eventually(() => limited.events.map(({ type }) => type)).toContain('action');
    expect(limited.circuit.snapshot().limit).toBeUndefined();
    expect(await admitted(limited)).toBe(50);
  });
});
