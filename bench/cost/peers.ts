import * as cockatiel from 'cockatiel';
import Opossum from 'opossum';
import { type Case, fallback, HOUR, work } from './ours.js';

export const opossumByDefault: Case = async () => {
  const breaker = new Opossum(work);
  return (n) => breaker.fire(n);
};

export function opossum(timeout: number | false, open = false, falls = false): Case {
  return async () => {
    const breaker = new Opossum(work, { timeout, resetTimeout: HOUR });
    if (falls) breaker.fallback(fallback);
    if (open) breaker.open();
    return (n) => breaker.fire(n);
  };
}

export const cockatielBreaker = (): cockatiel.CircuitBreakerPolicy =>
  cockatiel.circuitBreaker(cockatiel.handleAll, {
    breaker: new cockatiel.ConsecutiveBreaker(5),
    halfOpenAfter: HOUR,
  });

export function cockatielWith(
  around: (breaker: cockatiel.IPolicy) => { execute(work: () => unknown): Promise<unknown> },
  open = false,
): Case {
  return async () => {
    const breaker = cockatielBreaker();
    for (let i = 0; open && i < 5; i++) {
      await breaker.execute(() => Promise.reject(new Error('down'))).catch(fallback);
    }
    const policy = around(breaker);
    return (n) => policy.execute(() => work(n));
  };
}

export const cockatielTimeout = cockatiel.timeout(1000, cockatiel.TimeoutStrategy.Aggressive);
export const cockatielFallback = cockatiel.fallback(cockatiel.handleAll, fallback);
