// Apps with the admin routes in virtual time, alone or on one real Redis.
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { install } from '@sinonjs/fake-timers';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { onTestFinished } from 'vitest';
import { compile } from './app.js';
import { virtualRedis } from './virtual-redis.js';

export const HEARTBEAT = 2000;

const CLASSIC = { failureThreshold: 2, successThreshold: 1, openDuration: '3s', timeout: false };

/** How far the wall clock is off for the shop whose code is running. */
const skews = new AsyncLocalStorage<number>();

/** Fake timers drop the async context, which is all that tells the shops of one process apart. */
function skewWallClock(clock) {
  Date.now = () => clock.now + (skews.getStore() ?? 0);
  for (const name of ['setTimeout', 'setInterval']) {
    const set = globalThis[name];
    globalThis[name] = (callback, ...rest) => set(AsyncResource.bind(callback), ...rest);
  }
}

/** Redis keeps the true time, and its news reaches a shop under that shop's own. */
function keepClocksApart(client, skew: number) {
  const [defineCommand, duplicate] = [client.defineCommand, client.duplicate];
  client.defineCommand = (name, definition) => {
    defineCommand.call(client, name, definition);
    const command = client[name];
    client[name] = (...args) => skews.run(0, command, ...args);
  };
  const emit = client.emit.bind(client);
  client.emit = (...args) => skews.run(skew, emit, ...args);
  client.duplicate = () => keepClocksApart(duplicate.call(client), skew);
  return client;
}

export async function virtualShops(circuits, admin?, defaults: object = CLASSIC) {
  await admin?.flushall();
  const redis = admin && virtualRedis(admin);
  const clock = install({
    now: Date.UTC(2030, 0),
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
    // An earlier test's Redis client may still be closing.
    shouldClearNativeTimers: true,
  });
  onTestFinished(() => clock.uninstall());
  skewWallClock(clock);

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
  async function start(name, { routes = true, listen = (_registry) => {}, skew = 0 } = {}) {
    const run = (work) => skews.run(skew, work);
    const wire = { delay: 1, loses: () => false, cut: false };
    const options = { prefix: 'shop', instance: name, syncInterval: HEARTBEAT };
    const client = redis && keepClocksApart(redis.connect(wire), skew);
    const store = redis && new RedisCircuitStore({ client, ...options });
    const { module, registry, logs } = await run(() =>
      compile(
        { store, allowFaults: true, defaults, circuits },
        {
          imports: routes
            ? [CircuitBreakerAdminModule.register({ path: 'ops', unsafeWithoutGuards: true })]
            : [],
        },
      ),
    );
    listen(registry);
    const app: any = routes ? module.createNestApplication(new FastifyAdapter()) : module;
    await (redis ? until(run(() => app.init())) : app.init());
    return {
      name,
      app,
      wire,
      skew,
      startedAt: clock.now,
      /** Runs `work` under this shop's wall clock. */
      run,
      logs,
      registry,
      circuit: registry.get(Object.keys(circuits)[0]!),
      get: async (path) => (await run(async () => app.inject(`/ops/${path}`))).json(),
      stop: () => (redis ? until(run(() => app.close())) : app.close()),
      kill() {
        wire.cut = true;
        void app.close();
      },
    };
  }
  return { start, advance, until, useRealTime: () => clock.uninstall() };
}
