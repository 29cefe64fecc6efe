// One instance of a fleet, with the dashboard. Its parent tells it which calls to make.
import { NestFactory } from '@nestjs/core';
import { Redis } from 'ioredis';
import { CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';

const [redisPort, instance] = process.argv.slice(2);
const client = new Redis(Number(redisPort), '127.0.0.1');
// With this quorum, each instance opens and closes by its own calls alone.
const store = new RedisCircuitStore({
  client,
  prefix: 'shop',
  instance,
  syncInterval: 500,
  quorum: 9,
});
const imports = [
  CircuitBreakerModule.forRoot({
    store,
    allowFaults: true,
    defaults: { failureThreshold: 2, successThreshold: 1, openDuration: 200, timeout: false },
    circuits: { stock: {}, search: { adaptive: true, failureThreshold: 1000 } },
  }),
  CircuitBreakerAdminModule.register({
    path: 'ops',
    unsafeWithoutGuards: true,
    actor: () => 'on-call',
  }),
];
const settings = { logger: false, forceCloseConnections: true } as const;
const app = await NestFactory.create({ module: class Root {}, imports }, settings);
await app.enableShutdownHooks().listen(0, '127.0.0.1');

/** By circuit and key, the status with which its calls are answered. */
const traffic = new Map<string, any>();
process.on('message', (order: any) => traffic.set(`${order.circuit} ${order.key}`, order));
setInterval(() => {
  for (const { circuit: name, key, status } of traffic.values()) {
    const whole = app.get(CircuitBreakerRegistry).get(name);
    const circuit = key ? whole.forKey(key) : whole;
    const error = Object.assign(new Error(`HTTP ${status}`), { status });
    const call = (ok) => circuit.execute(() => (ok ? 'ok' : Promise.reject(error))).catch(() => {});
    // A limit comes on only where 429s follow the load, so they go to the second of two calls.
    void call(status === 200 || status === 429);
    if (status === 429) setTimeout(call, 10, false);
  }
}, 50);
process.send!(await app.getUrl());
