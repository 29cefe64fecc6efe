import { expect, it, vi } from 'vitest';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { type Member, play, type Scenario } from '../support/virtual-fleet.js';

// Each step of virtual time waits for a real Redis, which is slow on a busy machine.
vi.setConfig({ testTimeout: 120_000 });

const many = (count, changes: Partial<Member> = {}): Member[] =>
  Array.from({ length: count }, () => ({ every: 100, latency: 20, ...changes }));

const scenarioOf = (members, changes: Partial<Scenario>): Scenario => ({
  seed: 1,
  members,
  options: {},
  outage: { from: 0, to: 0 },
  until: 40_000,
  ...changes,
});

async function withStore(scenario: Scenario) {
  return play(scenario, (await redisServer()).admin);
}

const callsOf = (instances, result) =>
  instances.flatMap(({ calls }) => calls).filter((call) => call.result === result);

describeWith('redis-server', "an instance's own evidence, in virtual time", () => {
  it('closes quiet healthy instances at their first successes, beside busy sick ones', async () => {
    const members = [...many(4, { every: 2000 }), ...many(4, { every: 20, sick: true })];
    const seen = await withStore(scenarioOf(members, { sickness: { from: 5500, to: Infinity } }));
    const healthy = seen.slice(0, 4);
    expect(healthy.some(({ openings }) => openings > 0)).toBe(true);
    for (const { refused, closedAt } of healthy) {
      expect(refused).toBeLessThanOrEqual(1);
      expect(closedAt).toBeLessThan(5500 + 4 * 2000);
    }
  });

  it('starves no instance, where three sick ones call in step with it', async () => {
    const inStep = { every: 10, latency: 2, startsAt: 10 };
    const members = [...many(1, inStep), ...many(3, { ...inStep, sick: true })];
    for (const to of [1500, 1530, 1560]) {
      const options = { openDuration: 50, failureThreshold: 1 };
      const [outage, sickness] = [
        { from: 500, to },
        { from: 500, to: Infinity },
      ];
      const [healthy] = await withStore(
        scenarioOf(members, { options, outage, sickness, until: 2500 }),
      );
      expect(healthy.closedAt).toBeGreaterThan(to);
      expect(healthy.closedAt).toBeLessThan(to + 200);
    }
  });

  it.each([0, 0.05])(
    'keeps four instances closed while most calls fail on two, with %d of their own failing',
    async (noise) => {
      const members = [...many(4, { noise }), ...many(2, { sick: true })];
      const sickness = { from: 3000, to: Infinity, share: 0.55 };
      const seen = await withStore(scenarioOf(members, { sickness, until: 90_000 }));
      expect(seen.slice(0, 4).map(({ openings }) => openings)).toEqual([0, 0, 0, 0]);
      expect(seen[5].openings).toBeGreaterThan(3);
    },
  );

  it.each([
    ['three seconds', 3000, {}],
    ['three seconds, adaptive', 3000, { adaptive: true }],
    ['ten seconds', 10_000, {}],
    ['nine minutes', 540_000, {}],
  ])(
    'refuses none of a batch that follows brief failures elsewhere by %s',
    async (_, later, options) => {
      const voters = many(2, { every: 1e7, startsAt: 1000, job: 10, sick: true });
      const batches = many(2, { every: 1000, batch: 50, startsAt: 1200 + later });
      const scenario = scenarioOf([...voters, ...batches], {
        options,
        keys: ['k'],
        until: later + 4500,
      });
      const seen = await withStore(scenario);
      expect(seen.slice(0, 2).map(({ openings }) => openings)).toEqual([1, 1]);
      expect([callsOf(seen.slice(2), 'served').length, callsOf(seen.slice(2), 'refused')]).toEqual([
        400,
        [],
      ]);
    },
  );

  it('closes an idle instance again once the failures elsewhere are old', async () => {
    const voters = many(2, { every: 1e7, startsAt: 1000, job: 10, sick: true });
    const [idle] = await withStore(
      scenarioOf([...many(1, { startsAt: 1e7 }), ...voters], { until: 15_000 }),
    );
    expect([idle.openings, idle.closedAt < 12_000]).toEqual([1, true]);
  });

  it('does not add a new vote to one whose failures are old', async () => {
    const voters = [1000, 20_000].flatMap((startsAt) =>
      many(1, { every: 1e7, startsAt, job: 10, sick: true }),
    );
    const seen = await withStore(scenarioOf([...many(1, { startsAt: 1e7 }), ...voters], {}));
    expect(seen.map(({ openings }) => openings)).toEqual([0, 1, 1]);
  });

  it('uses as much of a shared quota as with no store', async () => {
    const scenario = scenarioOf(many(20, { every: 130 }), { quota: 50, until: 30_000 });
    const [alone, together] = [await play(scenario), await withStore(scenario)];
    expect(together.some(({ openings }) => openings > 0)).toBe(true);
    const ratio = callsOf(together, 'served').length / callsOf(alone, 'served').length;
    expect(ratio).toBeGreaterThan(0.99);
  });

  it("opens, probes and recovers as usual when Redis's clock steps back", async () => {
    const members = [...many(5), ...many(1, { startsAt: 1e7 })];
    const usual = scenarioOf(members, { outage: { from: 8000, to: 20_000 }, until: 30_000 });
    const probesOf = (seen) => seen.flatMap(({ probes }) => probes).length;
    const expected = probesOf(await withStore(usual));
    for (const at of [7000, 15_000]) {
      const seen = await withStore({ ...usual, redisFaults: [{ what: 'steps back', at }] });
      expect(seen.map(({ openings }) => openings)).toEqual(Array(6).fill(1));
      expect(Math.abs(probesOf(seen) / expected - 1)).toBeLessThan(0.25);
      expect(Math.max(...seen.map(({ closedAt }) => closedAt))).toBeLessThan(22_000);
    }
  });
});
