import { setMaxListeners } from 'node:events';
import {
  circuitBreaker,
  ConsecutiveBreaker,
  ExponentialBackoff,
  handleAll,
  type ICircuitBreakerOptions,
  SamplingBreaker,
  timeout,
  TimeoutStrategy,
  wrap,
} from 'cockatiel';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import Opossum from 'opossum';
import { boot } from '../app.js';

const TIMEOUT = 1000;

// cockatiel has all the calls in flight listen to one signal, and its own warns past ten.
const { signal } = new AbortController();
setMaxListeners(0, signal);

type Work = () => Promise<void>;
export type Breaker = () => Promise<(work: Work) => Promise<unknown>>;

const cockatiel =
  (options: () => ICircuitBreakerOptions): Breaker =>
  async () => {
    const limit = timeout(TIMEOUT, TimeoutStrategy.Aggressive);
    const policy = wrap(circuitBreaker(handleAll, options()), limit);
    return (work) => policy.execute(work, signal);
  };

export const NONE = 'no breaker';
export const OURS = 'nestjs-circuit-breaker, defaults';

/** The peers are set up as their READMEs show. */
export const BREAKERS: Record<string, Breaker> = {
  [NONE]: async () => (work) => work(),
  'opossum 10, defaults': async () => {
    const breaker = new Opossum((work: Work) => work(), { timeout: TIMEOUT });
    return (work) => breaker.fire(work);
  },
  'cockatiel 4, 5 in a row, 10 s': cockatiel(() => ({
    breaker: new ConsecutiveBreaker(5),
    halfOpenAfter: 10_000,
  })),
  'cockatiel 4, 5 in a row, exponential': cockatiel(() => ({
    breaker: new ConsecutiveBreaker(5),
    halfOpenAfter: new ExponentialBackoff(),
  })),
  'cockatiel 4, 20% of 30 s, 10 s': cockatiel(() => ({
    breaker: new SamplingBreaker({ threshold: 0.2, duration: 30_000 }),
    halfOpenAfter: 10_000,
  })),
  [OURS]: async () => {
    const app = await boot({ circuits: { dependency: { timeout: TIMEOUT } } });
    const circuit = app.get(CircuitBreakerRegistry).get('dependency');
    return (work) => circuit.execute(work);
  },
};
