// Each fleet is played twice, with a store and without, and the calls served are compared.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { lengthOf } from '../support/length.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { type Call, play, type Scenario } from '../support/virtual-fleet.js';

const RUNS = Number(process.env.FLEET_RUNS ?? lengthOf({ short: 2, full: 6 }));
const runs = { seed: Number(process.env.FLEET_SEED ?? 1), numRuns: RUNS };
const timeout = 30_000 + RUNS * 20_000;
const UNTIL = 60_000;
const NEVER = { from: 0, to: 0 };

const between = (min, max) => fc.noBias(fc.integer({ min, max }));
const oneOf = <const T>(...values: T[]) => fc.noBias(fc.constantFrom(...values));

const member = fc
  .record({
    traffic: oneOf<object>(
      { every: 100 },
      { every: 200 },
      { every: 200 },
      { every: 700 },
      { every: 2000 },
      { every: 5000, batch: 20 },
      { every: 7000, job: 20 },
    ),
    latency: oneOf(5, 20, 20, 200),
    failsAfter: oneOf(2, 20, 200, 1000),
    delay: oneOf(0, 1, 1, 10, 40),
    loss: oneOf(0, 0, 0, 0.02, 0.2),
  })
  .map(({ traffic, ...rest }) => ({ ...traffic, ...rest }));

const fleets = fc.record({
  seed: between(0, 1e6),
  members: between(3, 12).chain((size) => fc.array(member, { minLength: size, maxLength: size })),
  options: oneOf<object>(
    {},
    {},
    { adaptive: true },
    { openDuration: 300, successThreshold: 1 },
    { openDuration: 2000, halfOpenMaxCalls: 3 },
  ),
  keys: oneOf(undefined, undefined, ['a', 'b']),
  redisFaults: fc.array(
    fc.record({ what: oneOf('stalls', 'is flushed', 'steps back'), at: between(0, UNTIL) }),
    { maxLength: 2 },
  ),
  from: between(5000, 10_000),
  lasts: oneOf(500, 3000, 15_000, 30_000),
  sickShare: between(20, 80),
});

const withSick = ({ members, sickShare }) =>
  members.map((one, i) => ({ ...one, sick: i < Math.floor((members.length * sickShare) / 100) }));

const TROUBLES = {
  'some instances are sick': (fleet, span) => ({ members: withSick(fleet), sickness: span }),
  'some instances fail in part': (fleet, span) => ({
    members: withSick(fleet),
    sickness: { ...span, to: UNTIL, share: 0.55 },
  }),
  'the dependency is down': (_, span) => ({ outage: span }),
  'some stay sick after an outage': (fleet, span) => ({
    members: withSick(fleet),
    outage: span,
    sickness: { ...span, to: UNTIL },
  }),
  'the dependency fails in part': ({ seed }, span) => ({
    outage: { ...span, share: [0.3, 0.55, 0.8][seed % 3] },
  }),
  'they want more than a quota': ({ members }) => ({ quota: members.length }),
};

/**
 * The share of its calls by which one fleet may fall short, since it probes at other moments than
 * its instances would alone. Sick instances that probe in turn delay the healthy ones' recovery too.
 */
const marginFor = (trouble) => (trouble === 'some stay sick after an outage' ? 0.1 : 0.05);

const count = (calls: Call[], result) => calls.filter((call) => call.result === result).length;
const sum = (numbers: number[]) => numbers.reduce((total, one) => total + one, 0);

/**
 * The refusals that the promise allows: those within one wait, on an instance that had sent no call
 * since the failures began.
 */
function excused(calls: Call[], { outage, sickness, keys = [undefined!], options }: Scenario) {
  const began = (sickness ?? outage).from;
  const { openDuration: wait = 1000 } = options as any;
  return sum(
    keys.map((key) => {
      const since = calls.filter((call) => call.key === key && call.at >= began);
      const firstSent = since.findIndex(({ result }) => result !== 'refused');
      return since.slice(0, firstSent).filter(({ at }) => at <= since[0].at + wait).length;
    }),
  );
}

async function compare(scenario: Scenario, admin) {
  const [alone, together] = [await play(scenario), await play(scenario, admin)];
  return alone.map(({ calls }, index) => ({
    index,
    calls: calls.length,
    healthy: !scenario.quota && count(calls, 'failed') === 0,
    alone: count(calls, 'served'),
    together: count(together[index].calls, 'served') + excused(together[index].calls, scenario),
  }));
}

describeWith('redis-server', 'the calls that random fleets serve, in virtual time', () => {
  it.each(Object.keys(TROUBLES))(
    'are as many as with no store when %s',
    { timeout },
    async (trouble) => {
      const { admin } = await redisServer();
      const total = { alone: 0, together: 0 };
      for (const fleet of fc.sample(fleets, runs)) {
        const span = { from: fleet.from, to: fleet.from + fleet.lasts };
        const scenario = {
          ...fleet,
          outage: NEVER,
          until: UNTIL,
          ...TROUBLES[trouble](fleet, span),
        };
        const instances = await compare(scenario, admin);
        const [calls, alone, together] = ['calls', 'alone', 'together'].map((field) =>
          sum(instances.map((one) => one[field])),
        );
        const about = JSON.stringify(scenario);
        const worseOff = instances.filter((one) => one.healthy && one.together < one.alone);
        expect.soft(worseOff, about).toEqual([]);
        expect.soft(together, about).toBeGreaterThanOrEqual(alone - marginFor(trouble) * calls);
        total.alone += alone;
        total.together += together;
      }
      expect(total.together / total.alone).toBeGreaterThanOrEqual(0.99);
    },
  );
});
