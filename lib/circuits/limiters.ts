import type { BreakerRules } from '../breaker/rules.js';
import type { CircuitContext, Limiter } from '../pipeline/contracts.js';
import type { PolicyState } from '../policies/policy.js';
import { policiesIn } from '../settings/settings.js';

type Limiters = readonly (Limiter & PolicyState)[];

export const NO_LIMITERS: Limiters = [];

/** The limiters that a key's options ask for. Those that it has already keep their state. */
export function limitersFor(circuit: CircuitContext): Limiters {
  const kinds = policiesIn(circuit.settings).flatMap(({ limiter }) => limiter ?? []);
  if (kinds.length === 0) return NO_LIMITERS;
  return kinds.map(
    (Kind) => circuit.limiters.find((limiter) => limiter instanceof Kind) ?? new Kind(circuit),
  );
}

export const rulesOf = (limiters: Limiters): BreakerRules | undefined =>
  limiters.find(({ breakerRules }) => breakerRules)?.breakerRules;
