import { isDeepStrictEqual } from 'node:util';
import type { Plan } from '../settings/call-plan.js';
import type { ParsedOptions, Settings } from '../settings/definitions.js';
import { merge, resolveSettings } from '../settings/settings.js';
import { quote, placeOf } from '../options/values.js';

/** Circuit options, and where in the user's code they stand. */
export interface Declared {
  readonly options: ParsedOptions;
  /** As the user wrote them, which shows the numbers that had no unit. */
  readonly written: unknown;
  readonly place: string;
  /** The root module's `circuits` win over a feature's. Any other two must agree. */
  readonly by?: 'root' | 'feature';
  /** A decorator's own call options, which must go with the circuit's. */
  readonly plan?: Plan;
}

/** One circuit's options, from weakest: the defaults, features, other declarations, `configure`. */
export class OptionLayers {
  constructor(
    private readonly name: string,
    private readonly defaults: ParsedOptions,
    readonly declared: readonly Declared[] = [],
    private readonly configured: ParsedOptions = {},
  ) {}

  resolve(): Settings {
    const features = this.declared.filter(({ by }) => by === 'feature');
    const others = this.declared.filter(({ by }) => by !== 'feature');
    const declared = [...features, ...others].map(({ options }) => options);
    const where = placeOf(this.name);
    const settings = resolveSettings(merge(this.defaults, ...declared), where, this.configured);
    for (const { plan, place } of others) plan?.assertConsistent(settings, `${where} on ${place}`);
    return settings;
  }

  declare(declarations: readonly Declared[]): OptionLayers {
    const declared = [...this.declared];
    for (const next of declarations) {
      if (next.by && declared.some((earlier) => isDeepStrictEqual(earlier, next))) continue;
      for (const earlier of declared) this.assertAgree(earlier, next);
      declared.push(next);
    }
    return new OptionLayers(this.name, this.defaults, declared, this.configured);
  }

  /** Without what was configured. */
  asDeclared(): OptionLayers {
    return new OptionLayers(this.name, this.defaults, this.declared);
  }

  configure(options: ParsedOptions): OptionLayers {
    // Naming one failure rule drops the default other, so both are first pinned as they are.
    const { failureThreshold, failureRateThreshold } = this.resolve();
    const namesRule = (options.failureThreshold ?? options.failureRateThreshold) !== undefined;
    const pinned = namesRule ? { failureThreshold, failureRateThreshold } : {};
    const configured = merge(this.configured, pinned, options);
    return new OptionLayers(this.name, this.defaults, this.declared, configured);
  }

  private assertAgree(one: Declared, other: Declared): void {
    if (one.by && other.by && one.by !== other.by) return;
    for (const [option, value] of Object.entries(merge(one.options))) {
      const otherValue = other.options[option as keyof ParsedOptions];
      if (otherValue === undefined || isDeepStrictEqual(value, otherValue)) continue;
      throw new TypeError(
        `${placeOf(this.name)}: ${option} is ${quote(value)} in ${one.place} and ` +
          `${quote(otherValue)} in ${other.place}, but must have one value.`,
      );
    }
  }
}
