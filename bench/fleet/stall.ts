// A large fleet whose votes stand below the quorum on many keys, and then a stall of Redis.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Circuit, CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { boot } from '../app.js';
import { table, target, whole } from '../report.js';
import { connect, startRedis } from './redis.js';

const SIZE = 200;
const KEYS = 300;
const STALL_MS = 4500;
const GIVE_UP_MS = 60_000;
const redis = await startRedis();
const circuits: Circuit[] = [];
const away = new Set<Circuit>();
let losses = 0;

while (circuits.length < SIZE) {
  // No quorum is ever reached, and the long wait keeps every vote from expiring.
  const store = new RedisCircuitStore({
    client: connect(redis.port),
    prefix: 'stall',
    quorum: SIZE + 1,
  });
  const app = await boot({ store, circuits: { dep: { failureThreshold: 1, openDuration: '1h' } } });
  const registry = app.get(CircuitBreakerRegistry);
  const circuit = registry.get('dep');
  registry.on('store', ({ status }) => {
    if (status === 'up') away.delete(circuit);
    else away.add(circuit);
    losses += Number(status === 'down');
  });
  circuits.push(circuit);
}

/** The share of a core that Redis uses meanwhile, as a percentage. */
async function cpuDuring(ms: number): Promise<number> {
  const [before, startedAt] = [await redis.counters(), performance.now()];
  await sleep(ms);
  const used = (await redis.counters()).processCpuMs - before.processCpuMs;
  return (100 * used) / (performance.now() - startedAt);
}

async function timeUntil(done: () => boolean): Promise<number> {
  const startedAt = performance.now();
  while (!done() && performance.now() < startedAt + GIVE_UP_MS) await sleep(5);
  return done() ? performance.now() - startedAt : Infinity;
}

const down = new Error('down');
await sleep(3000);
for (let key = 0; key < KEYS; key++) {
  const calls = circuits.map((circuit) => circuit.forKey(key).execute(() => Promise.reject(down)));
  await Promise.allSettled([...calls, sleep(50)]);
}
await sleep(3000);
const standing = await cpuDuring(20_000);

losses = 0;
process.kill(redis.pid, 'SIGSTOP');
await sleep(STALL_MS);
process.kill(redis.pid, 'SIGCONT');
const lost = away.size;
const [backIn, rejoining] = await Promise.all([
  timeUntil(() => away.size === 0),
  cpuDuring(15_000),
]);
circuits[0]!.forceOpen();
const killedIn = await timeUntil(() => circuits.every(({ state }) => state === 'open'));

table(`${SIZE} instances, each with a vote on ${KEYS} keys`, [
  ['', 'Measured', 'Target'],
  ["Redis's share of a core", `${standing.toFixed(1)}%`, target(standing < 10, '10%')],
  [`Instances that lost Redis in a stall of ${STALL_MS} ms`, `${lost}, ${losses} times in all`, ''],
  ['From its end until all are back', `${whole(backIn)} ms`, target(backIn < 15_000, '15 s')],
  ["Redis's share of a core in the next 15 s", `${rejoining.toFixed(1)}%`, ''],
  [
    'From a kill switch to the last instance',
    `${whole(killedIn)} ms`,
    target(killedIn < Infinity, 'all'),
  ],
]);
process.exit();
