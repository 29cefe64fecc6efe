// Apps with the admin routes in virtual time, alone or on one real Redis.
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { install } from '@sinonjs/fake-timers';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { onTestFinished } from 'vitest';
import { compile } from './app.js';
import { virtualRedis } from './virtual-redis.js';

export const HEARTBEAT = 2000;

export async function virtualShops(circuits, admin?) {
  await admin?.flushall();
  const redis = admin && virtualRedis(admin);
  const clock = install({
    now: Date.UTC(2030, 0),
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
    // An earlier test's Redis client may still be closing.
    shouldClearNativeTimers: true,
  });
  onTestFinished(() => clock.uninstall());

  /** Shared by all who wait, since time must stand still while Redis works. */
  let step: Promise<void> | undefined;
  async function nextStep() {
    await clock.nextAsync();
    await redis?.idle();
    step = undefined;
  }

  async function until(promise) {
    const state = { done: false };
    const result = promise.finally(() => (state.done = true));
    await new Promise(setImmediate);
    while (!state.done) {
      await (step ??= nextStep());
    }
    return result;
  }
  const advance = (ms) => until(new Promise((resolve) => setTimeout(resolve, ms)));

  /** A shop without `routes` boots much sooner. */
  async function start(name, { routes = true, listen = (_registry) => {} } = {}) {
    const wire = { delay: 1, loses: () => false, cut: false };
    const options = { prefix: 'shop', instance: name, syncInterval: HEARTBEAT };
    const store = redis && new RedisCircuitStore({ client: redis.connect(wire), ...options });
    const defaults = {
      failureThreshold: 2,
      successThreshold: 1,
      openDuration: '3s',
      timeout: false,
    };
    const { module, registry, logs } = await compile(
      { store, allowFaults: true, defaults, circuits },
      {
        imports: routes
          ? [CircuitBreakerAdminModule.register({ path: 'ops', unsafeWithoutGuards: true })]
          : [],
      },
    );
    listen(registry);
    const app: any = routes ? module.createNestApplication(new FastifyAdapter()) : module;
    await (redis ? until(app.init()) : app.init());
    return {
      name,
      app,
      wire,
      logs,
      registry,
      circuit: registry.get(Object.keys(circuits)[0]!),
      get: async (path) => (await app.inject(`/ops/${path}`)).json(),
      stop: () => (redis ? until(app.close()) : app.close()),
      kill() {
        wire.cut = true;
        void app.close();
      },
    };
  }
  return { start, advance, until };
}
