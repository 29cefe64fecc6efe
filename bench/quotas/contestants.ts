import Bottleneck from 'bottleneck';
import type { Redis } from 'ioredis';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { RateLimiterQueue, RateLimiterRedis } from 'rate-limiter-flexible';
import { boot } from '../app.js';
import { QUOTA } from './provider.js';

/** Runs `work` when the quota has room. */
export type Limited = (work: () => Promise<unknown>) => Promise<unknown>;

/** Makes one instance of the fleet named `id`. */
type Contestant = (client: Redis, id: string) => Promise<Limited>;

const { limit, per } = QUOTA;

const bottleneck =
  (options: Bottleneck.ConstructorOptions): Contestant =>
  async (client, id) => {
    const connection = new Bottleneck.IORedisConnection({ client });
    const limiter = new Bottleneck({ ...options, id, connection });
    await limiter.ready();
    return (work) => limiter.schedule(work);
  };

export const CONTESTANTS: Record<string, Contestant> = {
  async 'nestjs-circuit-breaker'(client, prefix) {
    const app = await boot({
      store: new RedisCircuitStore({ client, prefix }),
      circuits: { provider: { rateLimit: { limit, per, shared: true }, maxWait: '1h' } },
    });
    const circuit = app.get(CircuitBreakerRegistry).get('provider');
    return (work) => circuit.execute(work);
  },
  'Bottleneck, reservoir': bottleneck({
    reservoir: limit,
    reservoirRefreshAmount: limit,
    reservoirRefreshInterval: per,
  }),
  // A tenth more than the quota's own spacing, which is the margin that our waiting calls keep.
  'Bottleneck, minTime': bottleneck({ minTime: Math.round((1.1 * per) / limit) }),
  async 'rate-limiter-flexible'(storeClient, keyPrefix) {
    const options = { storeClient, keyPrefix, points: limit, duration: per / 1000 };
    const queue = new RateLimiterQueue(new RateLimiterRedis(options));
    return (work) => queue.removeTokens(1).then(work);
  },
};
