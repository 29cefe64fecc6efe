// Background work beside the shop. Two workers share a Redis, and have a provider of their own.
// In each round one sends an adaptive batch, and both send prompts within one shared quota.
import assert from 'node:assert/strict';
import { NestFactory } from '@nestjs/core';
import { type Circuit, CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { type Mode, Provider } from '../../sample-app/stand-in/provider.js';
import { connect } from '../fleet/redis.js';
import { sum } from '../report.js';

/** Each is enough to go on through both of a round's outages. */
const PRODUCTS = 300;
const PROMPTS_PER_WORKER = 120;

const WINDOWS = [
  { limit: 40, per: 1000, shared: true },
  { limit: 7000, per: 2000, shared: true, weighted: true },
];
const AS_JOB = { timeout: '1s', maxWait: '2m', retry: { attempts: 10 } } as const;

interface Attempt {
  readonly at: number;
  readonly cost: number;
}

export interface Round {
  readonly items: number;
  readonly attempts: number;
  /** For each window, what its fullest span held, as a share of its limit. */
  readonly fullest: number[];
}

interface Worker {
  readonly registry: CircuitBreakerRegistry;
  close(): Promise<void>;
}

interface Jobs {
  round(): Promise<Round>;
  setProvider(mode: Mode): void;
  close(): Promise<void>;
}

async function startWorker(redisPort: number): Promise<Worker> {
  const client = connect(redisPort);
  const module = CircuitBreakerModule.forRoot({
    store: new RedisCircuitStore({ client, prefix: 'soak' }),
    circuits: {
      products: { adaptive: true },
      prompts: { rateLimit: WINDOWS, retryBudget: false, failureThreshold: 3, openDuration: '1s' },
    },
  });
  const app = await NestFactory.createApplicationContext(module, { logger: ['error'] });
  const close = (): Promise<void> => app.close().then(() => client.disconnect());
  return { registry: app.get(CircuitBreakerRegistry), close };
}

function fullestShare(attempts: Attempt[], window: (typeof WINDOWS)[number]): number {
  const usedFrom = ({ at: start }: Attempt): number =>
    sum(
      attempts
        .filter(({ at }) => at >= start && at < start + window.per)
        .map(({ cost }) => (window.weighted ? cost : 1)),
    );
  return Math.max(...attempts.map(usedFrom)) / window.limit;
}

export async function startJobs(redisPort: number): Promise<Jobs> {
  const provider = await new Provider().listen();
  const workers = [await startWorker(redisPort), await startWorker(redisPort)];

  /** Sends an item for each cost, all at once, and checks that each gets its own answer. */
  async function batch(circuit: Circuit, path: string, costs: number[]): Promise<Attempt[]> {
    const attempts: Attempt[] = [];
    const send = (cost: number, item: number): Promise<number> =>
      circuit.execute(
        async ({ signal }) => {
          attempts.push({ at: performance.now(), cost });
          const response = await fetch(provider.url + path, { signal });
          await response.arrayBuffer();
          if (response.ok) return item;
          throw Object.assign(new Error(`${path} failed`), { status: response.status });
        },
        { ...AS_JOB, cost },
      );
    const results = await Promise.allSettled(costs.map(send));
    const lost = results.filter((one, item) => one.status === 'rejected' || one.value !== item);
    assert.deepEqual(lost, [], `no item of ${circuit.name} is lost`);
    assert.equal(circuit.snapshot().waiting, undefined, `no call waits for ${circuit.name}`);
    return attempts;
  }

  async function round(): Promise<Round> {
    const costs = Array.from({ length: PROMPTS_PER_WORKER }, (_, n) => 20 + ((n * 37) % 180));
    const [products, ...prompts] = await Promise.all([
      batch(workers[0]!.registry.get('products'), '/search', Array<number>(PRODUCTS).fill(1)),
      ...workers.map(({ registry }) => batch(registry.get('prompts'), '/stock', costs)),
    ]);
    return {
      items: PRODUCTS + workers.length * PROMPTS_PER_WORKER,
      attempts: products.length + prompts.flat().length,
      fullest: WINDOWS.map((window) => fullestShare(prompts.flat(), window)),
    };
  }

  function setProvider(mode: Mode): void {
    for (const path of ['/search', '/stock']) provider.set(path, mode);
  }

  async function close(): Promise<void> {
    for (const worker of workers) await worker.close();
    await provider.close();
  }

  return { round, setProvider, close };
}
