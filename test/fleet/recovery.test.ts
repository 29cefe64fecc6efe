import { expect, it } from 'vitest';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { type Member, play, timeAlone } from '../support/virtual-fleet.js';

const many = (count, changes: Partial<Member> = {}): Member[] =>
  Array.from({ length: count }, () => ({ every: 50, latency: 200, failsAfter: 20, ...changes }));

/** The first member's time to close in the fleet, and alone. */
async function recovery(members: Member[], to: number, options = {}) {
  const { admin } = await redisServer();
  const outage = { from: 1000, to };
  const scenario = { seed: 1, members, options, outage, until: to + 30_000, stayClosed: 5000 };
  const [[alone], [together]] = [await play(scenario), await play(scenario, admin)];
  expect(together.closedAt).toBeGreaterThan(to);
  return { took: together.closedAt - to, alone: timeAlone(alone, scenario) };
}

describeWith('redis-server', 'recovery from an outage, in virtual time', () => {
  it.each<[string, Member[], number, object?]>([
    ['one stays sick, far from Redis', [...many(3), ...many(1, { sick: true, delay: 40 })], 31_000],
    [
      'one stays sick, and all are far',
      [...many(3, { delay: 40 }), ...many(1, { sick: true, delay: 40 })],
      31_000,
    ],
    [
      'one stays sick, and calls are slow',
      [...many(3, { latency: 800, every: 400 }), ...many(1, { sick: true, every: 20 })],
      28_000,
      { halfOpenMaxCalls: 3 },
    ],
    [
      'a peer is quiet',
      [...many(2, { latency: 5, every: 100 }), ...many(1, { every: 3100 })],
      22_000,
    ],
    [
      "its peers' probes take 20 s",
      [...many(1, { every: 200 }), ...many(4, { latency: 20_000 })],
      25_000,
    ],
  ])(
    'takes at most twice as long as alone, and a second, when %s',
    async (_, members, to, options) => {
      const { took, alone } = await recovery(members, to, options);
      expect(took).toBeLessThanOrEqual(2 * alone + 1000);
    },
  );

  it.each(['shuts down', 'is killed'] as const)(
    'takes no longer than alone once its only peer %s',
    async (what) => {
      const members = [...many(1, { latency: 5 }), ...many(1, { fate: { what, at: 20_000 } })];
      for (const to of [25_000, 26_000]) {
        const { took, alone } = await recovery(members, to, { openDuration: '5s' });
        expect(took).toBeLessThanOrEqual(alone + 100);
      }
    },
  );
});
