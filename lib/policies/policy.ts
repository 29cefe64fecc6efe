import type { BreakerRules } from '../breaker/rules.js';
import type { Transition } from '../breaker/state.js';
import type { CircuitSnapshot } from '../types/snapshot.js';
import type { OptionDefinitions } from '../options/definition.js';
import type { CircuitContext, Resource, Stage } from '../pipeline/contracts.js';

/** One thing that a circuit can do besides opening. `index.ts` lists them all. */
export interface Policy<Options extends OptionDefinitions = any, Switch extends string = string> {
  readonly options: Options;
  /** The option that switches it on. */
  readonly enabledBy: Switch;
  /** Made for each key. It says whether there is room for an attempt. */
  readonly resource?: new (circuit: CircuitContext<NoInfer<Options>>) => Resource & PolicyState;
  /** Wraps the stages inside it. What it keeps between calls belongs in `circuit.stateOf()`. */
  readonly stage?: (inner: Stage) => Stage<NoInfer<Options>>;
}

/** What a resource, or the state of a stage, may hear from its key and tell it. */
export interface PolicyState {
  /** The breaker has changed its state. */
  changed?(transition: Transition): void;
  /** The circuit's options have changed. A resource that was switched off hears it too. */
  configure?(): void;
  /** Its fields of this key's snapshot. */
  snapshot?(): Partial<CircuitSnapshot>;
  /** Whether it holds something that evicting its key would lose. */
  readonly busy?: boolean;
  /** For a resource that also decides when the circuit opens and probes. */
  readonly breakerRules?: BreakerRules;
}

/** Keeps the names and types of a policy's options, from which the circuit's are derived. */
export const definePolicy = <const Options extends OptionDefinitions>(
  policy: Policy<Options, keyof Options & string>,
): Policy<Options> => policy;
