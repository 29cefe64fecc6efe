import type { BreakerRules } from '../breaker/rules.js';
import { PACES_WAITERS } from '../options/core.js';
import type { CircuitContext, Resource } from '../pipeline/contracts.js';
import { adaptive } from '../policies/adaptive/limiter.js';
import { POLICIES } from '../policies/index.js';
import type { Policy, PolicyState } from '../policies/policy.js';

type Resources = readonly (Resource & PolicyState)[];

export const NO_RESOURCES: Resources = [];

/** The resources that a key's options ask for. Those that it has already keep their state. */
export function resourcesFor(circuit: CircuitContext, hasWaiters = circuit.paced): Resources {
  const { settings } = circuit;
  const pacer = hasWaiters && settings[PACES_WAITERS] && adaptive;
  const isOn = (policy: Policy): unknown =>
    policy === pacer || Reflect.get(settings, policy.enabledBy);
  const kinds = POLICIES.filter(isOn).flatMap(({ resource }: Policy) => resource ?? []);
  if (kinds.length === 0) return NO_RESOURCES;
  return kinds.map(
    (Kind) => circuit.resources.find((resource) => resource instanceof Kind) ?? new Kind(circuit),
  );
}

export const rulesOf = (resources: Resources): BreakerRules | undefined =>
  resources.find(({ breakerRules }) => breakerRules)?.breakerRules;
