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
import { aimdLimit, sreThrottle, withTimeout } from './models.js';
import type { Contestant, Protect, Work } from './play.js';

// cockatiel has all the calls in flight listen to one signal, and its own warns past ten.
const { signal } = new AbortController();
setMaxListeners(0, signal);

const each =
  (protect: (timeoutMs: number) => Protect): Contestant =>
  async ({ instances, timeoutMs }) =>
    Array.from({ length: instances }, () => protect(timeoutMs));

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
  async ({ instances, timeoutMs }) => {
    const app = await boot({
      defaults: { ...options, timeout: timeoutMs < Infinity && timeoutMs },
    });
    return Array.from({ length: instances }, (_, i): Protect => {
      const circuit = app.get(CircuitBreakerRegistry).getOrCreate(`instance-${i}`);
      return (work) => circuit.execute(work, call);
    });
  };

/** The peers are set up as their READMEs show. */
export const CONTESTANTS = {
  adaptive: ours({ adaptive: true }),
  'adaptive, hedged': ours({ adaptive: true }, { hedge: { delay: 'auto' } }),
  'our defaults': ours({}),
  'cockatiel, exponential': cockatiel(new ExponentialBackoff()),
  'cockatiel, 10 s': cockatiel(10_000),
  opossum: each((ms) => {
    const breaker = new Opossum((work: Work) => work(), { timeout: ms < Infinity && ms });
    return (work) => breaker.fire(work);
  }),
  'AIMD, floor 1 (model)': each((ms) => aimdLimit(withTimeout(ms), 1)),
  'AIMD (model)': each((ms) => aimdLimit(withTimeout(ms), 20)),
  'SRE throttle (model)': each((ms) => sreThrottle(withTimeout(ms))),
  'no breaker': each(withTimeout),
} satisfies Record<string, Contestant>;

export type Name = keyof typeof CONTESTANTS;
