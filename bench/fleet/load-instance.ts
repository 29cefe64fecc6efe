// One process of load.ts. It takes the name of a step, and answers when that is done.
import { setTimeout as sleep } from 'node:timers/promises';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { boot } from '../app.js';
import { connect } from './redis.js';

export interface Measured {
  pings: number[];
  storeDowns: number;
  openKeys: number;
}

const KEYS = 10_000;
const PING_EVERY_MS = 20;
const [port, rate, prefix] = process.argv.slice(2);
const client = connect(Number(port));
const store = prefix ? new RedisCircuitStore({ client, prefix }) : undefined;
const app = await boot({ store, circuits: { dep: { failureThreshold: 1, maxKeys: KEYS } } });
const registry = app.get(CircuitBreakerRegistry);
const circuit = registry.get('dep');

const fail = (key: number): Promise<unknown> =>
  circuit
    .forKey(`tenant-${key}`)
    .execute(() => sleep(5).then(() => Promise.reject(new Error('down'))))
    .catch(() => {});

let pings: number[] = [];
let storeDowns = 0;
registry.on('store', ({ status }) => (storeDowns += Number(status === 'down')));

const STEPS = {
  async open() {
    for (let key = 0; key < KEYS; key += 10) {
      await Promise.all(Array.from({ length: 10 }, (_, i) => fail(key + i)));
    }
    setInterval(() => void fail(Math.floor(Math.random() * KEYS)), 1000 / Number(rate));
    setInterval(() => {
      const sentAt = performance.now();
      void client.ping().then(() => pings.push(performance.now() - sentAt));
    }, PING_EVERY_MS);
  },
  start() {
    pings = [];
    storeDowns = 0;
  },
  report: (): Measured => ({ pings, storeDowns, openKeys: circuit.snapshot().keys?.open ?? 0 }),
  async kill() {
    circuit.forKey('tenant-0').forceOpen();
    await registry.synced();
  },
};

export type Step = keyof typeof STEPS;

process.on('message', (step: Step) => {
  void Promise.resolve(STEPS[step]()).then((answer) => process.send!(answer ?? {}));
});
process.on('disconnect', () => process.exit());
process.send!({});
