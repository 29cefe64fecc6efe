import { expect, it } from 'vitest';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { type Member, play } from '../support/virtual-fleet.js';

const busy = { every: 50, latency: 200, failsAfter: 20 };
const many = (count, member: Member) => Array.from({ length: count }, () => member);

/** The members after those that are watched, which are `busy` with these changes. */
const CASES: [string, { count: number } & Partial<Member>, Partial<Member>[], object?][] = [
  ['one stays sick, far from Redis', { count: 3 }, [{ sick: true, delay: 40 }]],
  ['one stays sick, and all are far', { count: 3, delay: 40 }, [{ sick: true, delay: 40 }]],
  [
    'two stay sick, and are nearest',
    { count: 2, delay: 10 },
    many(2, { ...busy, sick: true, delay: 0 }),
  ],
  [
    'one stays sick, and calls are slow',
    { count: 3, latency: 800 },
    [{ sick: true }],
    { halfOpenMaxCalls: 3 },
  ],
  ['a peer is quiet', { count: 3, latency: 5 }, [{ every: 4000 }]],
  [
    'its only peer has shut down',
    { count: 1 },
    [{ fate: { what: 'shuts down', at: 20_000 } }],
    { openDuration: '3s' },
  ],
  [
    'its peers are killed',
    { count: 1 },
    many(3, { ...busy, fate: { what: 'is killed', at: 29_000 } }),
  ],
  ["its peers' probes take 20 s", { count: 1 }, many(4, { ...busy, latency: 20_000 })],
];

describeWith('redis-server', 'recovery from an outage of 30 s, in virtual time', () => {
  it.each(CASES)(
    'takes at most twice as long as alone, and a second, when %s',
    async (_, watched, others, options = {}) => {
      const { admin } = await redisServer();
      const members = [
        ...many(watched.count, { ...busy, ...watched }),
        ...others.map((other) => ({ ...busy, ...other })),
      ];
      const outage = { from: 1000, to: 31_000 };
      const scenario = { seed: 1, members, options, outage, until: 50_000, stayClosed: 5000 };
      const [alone, together] = [await play(scenario), await play(scenario, admin)];
      for (let i = 0; i < watched.count; i++) {
        const took = together[i].closedAt - outage.to;
        expect(took).toBeGreaterThan(0);
        expect(took).toBeLessThanOrEqual(2 * (alone[i].closedAt - alone[i].lastFailedAt) + 1000);
      }
    },
  );
});
