import { expect, test } from 'vitest';
import { dependency } from '../../bench/drills/dependency.js';
import { GIVEN } from '../../bench/drills/given.js';
import { make } from '../../bench/drills/play.js';
import { score, traffic } from '../../bench/drills/traffic.js';
import { seeded, worldOf } from '../../bench/drills/world.js';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { virtualShops } from '../support/virtual-shops.js';

/** The calls served in 100, by fifty instances whose dependency fails most calls for a while. */
async function served({ start, advance }) {
  const [drill, random] = [GIVEN['fifty small clients'], seeded(1)];
  const world = worldOf(drill, random);
  const calls = traffic(drill, world, random);
  const shops: any[] = [];
  while (shops.length < world.instances) {
    shops.push(await start(`shop-${shops.length}`, { routes: false }));
  }
  const startedAt = performance.now();
  const now = () => performance.now() - startedAt;
  const send = dependency(world, { now, after: (ms, run) => void setTimeout(run, ms) });
  for (const call of calls) {
    const { circuit } = shops[call.instance];
    setTimeout(() => make(call, (work) => circuit.execute(work), send), call.at);
  }
  await advance(calls.at(-1)!.at + world.timeoutMs);
  await Promise.all(shops.map((shop) => shop.stop()));
  return score(calls).served;
}

describeWith('redis-server', 'a fleet with no options', () => {
  test('serves as many calls through a partial outage as with no store', async () => {
    const { admin } = await redisServer();
    const alone = await virtualShops({ dep: {} }, undefined, {});
    const servedAlone = await served(alone);
    alone.useRealTime();
    const together = await served(await virtualShops({ dep: {} }, admin, {}));
    expect(together / servedAlone).toBeGreaterThanOrEqual(0.99);
  }, 60_000);
});
