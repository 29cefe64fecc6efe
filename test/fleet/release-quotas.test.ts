import { expect, it } from 'vitest';
import { usedIn } from '../quotas/support.js';
import { succeed } from '../support/calls.js';
import { eventually, fleet, statesOf } from '../support/fleet.js';
import { clientOf } from '../support/redis.js';
import { describeEachRelease, releasedInstanceOn } from '../support/release.js';

async function served(circuit, count) {
  const outcomes = await Promise.all(Array.from({ length: count }, () => succeed(circuit)));
  return outcomes.filter((outcome) => outcome === 'ok').length;
}

describeEachRelease('a shared quota beside release', (version) => {
  it("neither disturbs the release's instances nor is changed by them", async () => {
    const {
      redis,
      instances: current,
      join,
    } = await fleet(2, {
      rateLimit: { limit: 10, per: '1h', shared: true },
    });
    const joinOld = () => releasedInstanceOn(clientOf(redis.port), { version });
    const early = await joinOld();
    expect(await served(current[0].circuit, 6)).toBe(6);
    expect(await served(current[0].circuit.forKey('tenant'), 3)).toBe(3);
    expect(await redis.admin.keys('*:quota:*')).toHaveLength(2);

    // The release has no shared window, so its calls take nothing from this one.
    const late = await joinOld();
    for (const { circuit } of [early, late]) expect(await served(circuit, 20)).toBe(20);

    const all = [early, late, ...current];
    early.circuit.forceOpen('stop');
    await eventually(() => statesOf(all)).toEqual(all.map(() => 'open'));
    late.circuit.reset();
    await eventually(() => statesOf(all)).toEqual(all.map(() => 'closed'));
    for (const { app } of [early, late]) await app.close();

    // It has no count of its own, so all that it knows comes from Redis.
    const newcomer = await join();
    expect(await served(newcomer.circuit, 20)).toBe(4);
    expect(await served(newcomer.circuit.forKey('tenant'), 20)).toBe(7);
    expect(usedIn(newcomer.circuit)).toEqual([10]);
    const lines = [...all, newcomer].flatMap(({ logs }) => logs);
    const expected = /"(stop|reset)"|was (forced open|reset)|its rateLimit has no room/;
    expect(lines.filter((line) => !expected.test(line))).toEqual([]);
  });
});
