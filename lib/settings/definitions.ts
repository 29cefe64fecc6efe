import { CORE_OPTIONS } from '../options/core.js';
import type { Given, InEffect, OptionDefinition } from '../options/definition.js';
import type { CallOptions, CircuitOptions, ExecuteOptions } from '../options/options.js';
import { POLICIES } from '../policies/index.js';

type OptionsOf<Policies> = Policies extends readonly [{ options: infer First }, ...infer Rest]
  ? First & OptionsOf<Rest>
  : unknown;

type AllOptions = typeof CORE_OPTIONS & OptionsOf<typeof POLICIES>;

/** Circuit options as the user gave them, checked and in milliseconds. */
export type ParsedOptions = Given<AllOptions, 'circuit'>;
/** Everything that a circuit goes by, with the defaults filled in. */
export type Settings = InEffect<AllOptions, 'circuit'>;
/** A call's own options, checked and in milliseconds. */
export type GivenCallOptions = Given<AllOptions, 'call'>;

/** Fails to compile for an option that has a definition or a public type, but not both. */
type NoneLeftOut<Names extends never> = Names;
type Mismatch<One, Other> = Exclude<One, Other> | Exclude<Other, One>;
export type PublicTypesAreComplete = [
  NoneLeftOut<Mismatch<keyof Settings, keyof CircuitOptions>>,
  NoneLeftOut<Mismatch<keyof GivenCallOptions | 'signal', keyof (CallOptions & ExecuteOptions)>>,
];

export interface NamedOption extends OptionDefinition {
  readonly name: string;
}

/** Every option, of the core and of each policy. */
export const OPTIONS: readonly NamedOption[] = [CORE_OPTIONS, ...POLICIES.map((p) => p.options)]
  .flatMap((options) => Object.entries<OptionDefinition>(options))
  .map(([name, definition]) => ({ name, ...definition }));

export const CIRCUIT_OPTIONS = OPTIONS.filter(({ level }) => level !== 'call');
export const CALL_OPTIONS = OPTIONS.filter(({ level }) => level !== 'circuit');
