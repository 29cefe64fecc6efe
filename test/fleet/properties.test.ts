import fc from 'fast-check';
import { expect, it } from 'vitest';
import { lengthOf } from '../support/length.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { type Member, play, type Scenario, timeAlone } from '../support/virtual-fleet.js';

const RUNS = Number(process.env.FLEET_RUNS ?? lengthOf({ short: 4, full: 12 }));
const runs = { seed: Number(process.env.FLEET_SEED ?? 1), numRuns: RUNS };
const timeout = 30_000 + RUNS * 10_000;

const between = (min, max) => fc.noBias(fc.integer({ min, max }));
const oneOf = <const T>(...values: T[]) => fc.noBias(fc.constantFrom(...values));
const sometimes = <T>(value: fc.Arbitrary<T>) =>
  fc.tuple(between(0, 3), value).map(([draw, one]) => (draw === 0 ? one : undefined));

const member = fc.record({
  every: oneOf(50, 100, 200, 200, 700, 2000),
  latency: oneOf(5, 20, 20, 200, 200, 800, 20_000),
  failsAfter: oneOf(2, 20, 200, 3000),
  delay: oneOf(0, 1, 1, 1, 10, 40, 150),
  loss: oneOf(0, 0, 0, 0.02, 0.2),
  fate: sometimes(
    fc.record({ what: oneOf('is killed', 'shuts down', 'restarts'), at: between(5000, 30_000) }),
  ),
});

const members = between(2, 9).chain((size) =>
  fc.array(member, { minLength: size, maxLength: size }),
);

const options = fc.oneof(
  { weight: 1, arbitrary: fc.constant({ adaptive: true }) },
  {
    weight: 3,
    arbitrary: fc.record({
      openDuration: oneOf('auto', 'auto', 'auto', 300, 1000, 5000, { initial: 500, max: 8000 }),
      halfOpenMaxCalls: oneOf(1, 1, 3),
      successThreshold: oneOf(3, 3, 1, 5),
    }),
  },
);

const withSick = (all: Member[], count) => all.map((one, i) => ({ ...one, sick: i < count }));

const outages = (sick) =>
  fc
    .record({ seed: between(0, 1e6), members, options, sick, to: between(22_000, 40_000) })
    .map(({ sick: count, to, members: all, ...rest }) => ({
      ...rest,
      members: withSick(all, Math.min(count, all.length - 1)),
      outage: { from: 4000, to },
      until: 400_000,
      stayClosed: 12_000,
    }));

/** For each healthy instance, its time to close in the fleet, and alone. */
async function recoveries(scenario: Scenario, admin) {
  const [alone, together] = [await play(scenario), await play(scenario, admin)];
  return scenario.members.flatMap(({ sick, fate }, index) => {
    if (sick || fate) return [];
    // One that is too slow or too quiet to notice the outage has no time to compare with.
    if (alone[index].closedAt === 0) return [];
    const took = together[index].closedAt - scenario.outage.to;
    return { index, alone: timeAlone(alone[index], scenario), took };
  });
}

describeWith('redis-server', 'random fleets, in virtual time', () => {
  it(
    'closes the healthy in twice their time alone and a second, with up to two sick',
    { timeout },
    async () => {
      const { admin } = await redisServer();
      for (const scenario of fc.sample(outages(between(0, 2)), runs)) {
        const times = await recoveries(scenario, admin);
        const late = times.filter(({ alone, took }) => took > 2 * alone + 1000);
        expect.soft(late, JSON.stringify(scenario)).toEqual([]);
      }
    },
  );

  it('closes the healthy within a round of turns, with more sick', { timeout }, async () => {
    const { admin } = await redisServer();
    for (const scenario of fc.sample(outages(between(3, 8)), { ...runs, numRuns: RUNS / 2 })) {
      const times = await recoveries(scenario, admin);
      const round = scenario.members.length;
      const late = times.filter(({ alone, took }) => took > round * alone + 1000);
      expect.soft(late, JSON.stringify(scenario)).toEqual([]);
    }
  });

  it('lets no one process open the rest, whatever Redis evicts', { timeout }, async () => {
    const { admin } = await redisServer();
    const key = oneOf('meta', 'circuits', 'ballots', 'instances', 'instances', 'users:0');
    const evictions = fc.array(fc.record({ key, at: between(0, 40_000) }), {
      maxLength: 80,
      size: 'max',
    });
    const fleets = fc.record({
      seed: between(0, 1e6),
      members,
      options,
      evictions,
      restart: between(2000, 30_000),
    });
    let opened = 0;
    for (const { restart, members: all, ...rest } of fc.sample(fleets, runs)) {
      const scenario = {
        ...rest,
        members: withSick(all, 1),
        outage: { from: 0, to: 0 },
        until: 45_000,
      };
      scenario.members[0].fate = { what: 'restarts', at: restart };
      const [sick, ...healthy] = await play(scenario, admin);
      opened += Number(sick.probes.length > 0);
      expect
        .soft(
          healthy.filter(({ refused }) => refused > 0),
          JSON.stringify(scenario),
        )
        .toEqual([]);
    }
    expect(opened).toBeGreaterThan(RUNS / 2);
  });
});
