// Two drills in real time, with a real Redis. All contestants play at once, and meet the same calls.
import { setTimeout as sleep } from 'node:timers/promises';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { boot } from '../app.js';
import { dependency } from '../drills/dependency.js';
import { GIVEN } from '../drills/given.js';
import { make, type Protect } from '../drills/play.js';
import { type Score, score, traffic } from '../drills/traffic.js';
import { type Drill, seeded, seedsOf, worldOf } from '../drills/world.js';
import { mean, table } from '../report.js';
import { connect, startRedis } from './redis.js';

const DRILLS = ['twenty instances', 'fifty small clients'] as const;
const seeds = seedsOf(Number(process.argv[2] ?? 4));
const redis = await startRedis();
let fleets = 0;

/** Boots a fleet, and returns a function that plays the drill to it. */
async function prepare(
  drill: Drill,
  seed: number,
  adaptive: boolean,
  shared: boolean,
): Promise<() => Promise<Score>> {
  const random = seeded(seed);
  const world = worldOf(drill, random);
  const calls = traffic(drill, world, random);
  const prefix = `fleet-${fleets++}`;
  const instances: Protect[] = [];
  while (instances.length < world.instances) {
    const store = shared
      ? new RedisCircuitStore({ client: connect(redis.port), prefix })
      : undefined;
    const app = await boot({ store, circuits: { dep: { adaptive, timeout: world.timeoutMs } } });
    const circuit = app.get(CircuitBreakerRegistry).get('dep');
    instances.push((work) => circuit.execute(work));
  }

  return async () => {
    const startedAt = performance.now();
    const now = (): number => performance.now() - startedAt;
    const send = dependency(world, { now, after: (ms, run) => void setTimeout(run, ms) });
    for (const call of calls) {
      if (call.at > now()) await sleep(call.at - now());
      make(call, instances[call.instance]!, send);
    }
    await sleep(world.timeoutMs);
    return score(calls);
  };
}

const rows: { title: string[]; plays: (() => Promise<Score>)[][] }[] = [];
for (const name of DRILLS) {
  for (const adaptive of [false, true]) {
    const plays: (() => Promise<Score>)[][] = [[], []];
    for (const seed of seeds) {
      plays[0]!.push(await prepare(GIVEN[name], seed, adaptive, false));
      plays[1]!.push(await prepare(GIVEN[name], seed, adaptive, true));
    }
    rows.push({ title: [name, adaptive ? 'adaptive' : 'classic'], plays });
  }
}

async function cell(plays: (() => Promise<Score>)[]): Promise<string> {
  const regrets = (await Promise.all(plays.map((play) => play()))).map(({ regret }) => regret);
  return `${mean(regrets).toFixed(1)} (${regrets.map((one) => one.toFixed(1)).join(', ')})`;
}

const body = rows.map(async ({ title, plays }) => [
  ...title,
  ...(await Promise.all(plays.map(cell))),
]);
table('Regret: the mean, and each seed', [
  ['Drill', 'Rules', 'No store', 'With a store'],
  ...(await Promise.all(body)),
]);
process.exit();
