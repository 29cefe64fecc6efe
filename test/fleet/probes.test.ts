import { expect, it, vi } from 'vitest';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { play } from '../support/virtual-fleet.js';

vi.setConfig({ testTimeout: 120_000 });

describeWith('redis-server', 'twenty instances and a dead dependency, in virtual time', () => {
  it.for<[string, object, any]>([
    ['the classic rules', {}, { every: 200, latency: 20 }],
    ['busy', {}, { every: 30, latency: 20 }],
    ['quiet', {}, { every: 1000, latency: 20 }],
    ['a wait of 1 s', { openDuration: '1s' }, { every: 100, latency: 20 }],
    ['a wait of 1 s, quiet', { openDuration: '1s' }, { every: 900, latency: 20 }],
    ['adaptive', { adaptive: true }, { every: 200, latency: 20 }],
    [
      'adaptive, and calls that hang',
      { adaptive: true, timeout: '5s' },
      { every: 200, latency: 20, failsAfter: 60_000 },
    ],
    ['calls that fail slowly', {}, { every: 200, latency: 20, failsAfter: 2000 }],
    ['calls that hang', { timeout: '2s' }, { every: 200, latency: 20, failsAfter: 60_000 }],
  ])('sends ten times fewer probes: %s', async ([, options, member], { annotate }) => {
    const { admin } = await redisServer();
    const members = Array.from({ length: 20 }, () => member);
    const scenario = { seed: 1, options, members, outage: { from: 0, to: 60_000 }, until: 60_000 };
    // An adaptive circuit keeps its first second to itself.
    const from = 'adaptive' in options ? 1100 : 0;
    const probesOf = (seen) =>
      seen.flatMap(({ probes }) => probes).filter((at) => at >= from).length;
    const [alone, together] = [
      probesOf(await play(scenario)),
      probesOf(await play(scenario, admin)),
    ];
    await annotate(`${alone} probes with no store, and ${together} with one`);
    expect(together).toBeGreaterThan(0);
    expect(alone / together).toBeGreaterThanOrEqual(10);
  });
});
