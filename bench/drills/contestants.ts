import { setMaxListeners } from 'node:events';
import {
  circuitBreaker,
  ConsecutiveBreaker,
  ExponentialBackoff,
  handleAll,
  type ICircuitBreakerOptions,
  noop,
  timeout,
  TimeoutStrategy,
  wrap,
} from 'cockatiel';
import {
  CircuitBreakerRegistry,
  type CircuitOptions,
  type ExecuteOptions,
} from 'nestjs-circuit-breaker';
import Opossum from 'opossum';
import { boot } from '../app.js';
import { ourOptions, toldMs } from '../settings.js';
import { aimdLimit, sreThrottle, withTimeout } from './models.js';
import type { Contestant, Instance, Protect, Work } from './play.js';

// cockatiel has all the calls in flight listen to one signal, and its own warns past ten.
const { signal } = new AbortController();
setMaxListeners(0, signal);

const each =
  (protect: (timeoutMs: number) => Protect): Contestant =>
  async (world) =>
    Array.from({ length: world.instances }, () => protect(toldMs(world)));

const cockatiel = (halfOpenAfter: ICircuitBreakerOptions['halfOpenAfter']): Contestant =>
  each((ms) => {
    const policy = wrap(
      circuitBreaker(handleAll, { breaker: new ConsecutiveBreaker(5), halfOpenAfter }),
      ms < Infinity ? timeout(ms, TimeoutStrategy.Aggressive) : noop,
    );
    return (work) => policy.execute(work, signal);
  });

/** Circuits share nothing, so each can stand for an instance. */
const ours =
  (options: CircuitOptions, call?: ExecuteOptions<void>): Contestant =>
  async (world) => {
    const app = await boot({ defaults: { ...ourOptions(world), ...options } });
    return Array.from({ length: world.instances }, (_, i): Instance => {
      const circuit = app.get(CircuitBreakerRegistry).getOrCreate(`instance-${i}`);
      const protect: Protect = (work) => circuit.execute(work, call);
      return Object.assign(protect, { snapshot: () => circuit.snapshot() });
    });
  };

/** The peers are set up as their READMEs show. Told no timeout, opossum has its own of 10 s. */
export const CONTESTANTS = {
  adaptive: ours({}),
  'adaptive, hedged': ours({}, { hedge: { delay: 'auto' } }),
  classic: ours({ adaptive: false }),
  'cockatiel, exponential': cockatiel(new ExponentialBackoff()),
  'cockatiel, 10 s': cockatiel(10_000),
  opossum: each((ms) => {
    const breaker = new Opossum((work: Work) => work(), ms < Infinity ? { timeout: ms } : {});
    return (work) => breaker.fire(work);
  }),
  'AIMD, floor 1 (model)': each((ms) => aimdLimit(withTimeout(ms), 1)),
  'AIMD (model)': each((ms) => aimdLimit(withTimeout(ms), 20)),
  'SRE throttle (model)': each((ms) => sreThrottle(withTimeout(ms))),
  'no breaker': each(withTimeout),
} satisfies Record<string, Contestant>;

export type Name = keyof typeof CONTESTANTS;
