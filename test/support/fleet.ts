import { CircuitBreakerHealthIndicator } from 'nestjs-circuit-breaker';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { expect, onTestFinished } from 'vitest';
import { Catalog } from '../../lib/circuits/catalog.js';
import { boot } from './app.js';
import { boom, outcomeOf, sleep } from './calls.js';
import { clientOf, redisServer } from './redis.js';

export const HEARTBEAT = 100;

export const eventually = (read) => expect.poll(read, { timeout: 15_000, interval: 10 });

export const keyOf = (key, prefix = 'shop') => `${prefix}:{circuit-breaker}:v1:${key}`;

export const statesOf = (instances, key?) =>
  instances.map(({ circuit }) => (key === undefined ? circuit : circuit.forKey(key)).state);

/** An app with the circuit `dep`, which opens at the first failure and then waits for a minute. */
export async function instanceOn(client, { store = {}, metadata = {}, ...dep }: any = {}) {
  const options = {
    store: new RedisCircuitStore({ client, prefix: 'shop', syncInterval: HEARTBEAT, ...store }),
    defaults: { failureThreshold: 1, openDuration: '1m', timeout: false, ...dep },
    circuits: { dep: {} },
  };
  const { app, registry, logs } = await boot(options, metadata);
  const events: any[] = [];
  registry.events$.subscribe((event) => events.push(event));
  const health = () => app.get(CircuitBreakerHealthIndicator).isHealthy('circuits').circuits;
  return { app, registry, logs, events, health, client, circuit: registry.get('dep') };
}

export async function fleet(size, options: any = {}) {
  const redis = await redisServer();
  let count = 0;
  const join = (more: any = {}, port = redis.port) => {
    const store = { instance: `i${count++}`, ...options.store, ...more.store };
    return instanceOn(clientOf(port), { ...options, ...more, store });
  };
  const instances: any[] = [];
  for (let i = 0; i < size; i++) instances.push(await join());
  return { redis, instances, join };
}

/** Waits until Redis has all that these instances have queued, and they have all its news. */
export async function settled(instances) {
  for (let round = 0; round < 3; round++) {
    await Promise.all(instances.map(({ client }) => client.ping()));
    await sleep(10);
  }
}

/** Opens `dep` as a pile-up of unanswered calls does, which would take seconds of real time. */
export function openUnanswered({ app }) {
  const { breaker } = app.get(Catalog).circuits.get('dep').root;
  breaker.open({ trigger: 'unanswered', reason: 'no call is answered' }, performance.now());
}

/** Steady calls from each instance, to a dependency that `isSick(index)` decides on. */
export function traffic(instances, isSick) {
  const seen = { reached: instances.map(() => 0) };
  const call = (index) => async () => {
    seen.reached[index]++;
    await sleep(2);
    if (isSick(index)) throw boom;
  };
  const timer = setInterval(() => {
    instances.forEach(({ circuit }, index) => void outcomeOf(circuit.execute(call(index))));
  }, 10);
  onTestFinished(() => clearInterval(timer));
  return seen;
}

/** How many commands Redis has run, those inside scripts too, but for the question itself. */
export async function commandsRun(admin) {
  const stats = await admin.info('commandstats');
  const counts = [...stats.matchAll(/cmdstat_(?!info)\S+?:calls=(\d+)/g)];
  return counts.reduce((sum, [, calls]) => sum + Number(calls), 0);
}
