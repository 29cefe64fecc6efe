import type { CoreSettings } from '../options/core.js';
import { invalid } from '../options/values.js';
import { runAttempt } from '../pipeline/attempt.js';
import type { CallOptions, CallPlan, Stage } from '../pipeline/contracts.js';
import { POLICIES } from '../policies/index.js';
import type { Policy } from '../policies/policy.js';
import { CALL_OPTIONS, type GivenCallOptions } from './definitions.js';

type Fields = Record<string, unknown>;

const STAGED = (POLICIES as readonly Policy[]).filter(({ stage }) => stage);

/** Each combination of stages is linked once for all circuits, and found by a bit for each. */
const linked: Stage[] = [];

/** A 0, as in `cost: 0`, is a value like any other. */
const isOn = (value: unknown): boolean => value !== undefined && value !== false;

function stagesFor(options: Fields): Stage {
  let combination = 0;
  for (const { enabledBy } of STAGED)
    combination = 2 * combination + Number(isOn(options[enabledBy]));
  return (linked[combination] ??= STAGED.reduceRight(
    (inner, policy) => (isOn(options[policy.enabledBy]) ? (policy.stage!(inner) as Stage) : inner),
    runAttempt,
  ));
}

const circuitDefaults = new WeakMap<object, Fields>();

/** What a call takes from its circuit. Every option is listed, so that all share one shape. */
function defaultsIn(settings: Fields): Fields {
  let defaults = circuitDefaults.get(settings);
  if (!defaults) {
    const entries = CALL_OPTIONS.map(({ name }) => [name, settings[name]] as const);
    defaults = { ...Object.fromEntries(entries), stages: undefined };
    circuitDefaults.set(settings, defaults);
  }
  return defaults;
}

/** Lays a call's own options over its circuit's, anew whenever those have been configured. */
export class Plan implements CallPlan {
  private settings?: CoreSettings;
  private options!: CallOptions;

  constructor(readonly own: GivenCallOptions) {}

  optionsUnder(settings: CoreSettings): CallOptions {
    if (settings !== this.settings) this.resolve(settings);
    return this.options;
  }

  /** Throws if two of the options exclude each other. */
  assertConsistent(settings: CoreSettings, place: string): void {
    if (!this.own.hedge || !this.optionsUnder(settings).cooperative) return;
    const reason = 'a hedged call answers while other attempts are still running';
    throw invalid(place, 'cooperative', true, `false for a call with hedge, as ${reason}`);
  }

  private resolve(settings: CoreSettings): void {
    const own: Fields = this.own;
    const options = { ...defaultsIn(settings) };
    for (const name in own) if (name in options) options[name] = own[name] ?? options[name];
    // Or it would follow a cooperative call around it.
    if (options.hedge) options.cooperative ??= false;
    options.stages = stagesFor(options);
    this.options = options as unknown as CallOptions;
    this.settings = settings;
  }
}
