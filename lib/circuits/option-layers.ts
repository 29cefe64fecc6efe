import { isDeepStrictEqual } from 'node:util';
import type { ParsedOptions } from '../options/schema.js';
import { merge, resolveSettings, type Settings } from '../options/settings.js';
import { quote } from '../options/values.js';

/** Circuit options, and where in the user's code they stand. */
export interface Declared {
  readonly options: ParsedOptions;
  readonly place: string;
}

export const placeOf = (name: string): string => `Circuit ${JSON.stringify(name)}`;

/** One circuit's options: the defaults, under what was declared, under what was configured. */
export class OptionLayers {
  constructor(
    private readonly name: string,
    private readonly defaults: ParsedOptions,
    private readonly declared: readonly Declared[] = [],
    private readonly configured: ParsedOptions = {},
  ) {}

  resolve(): Settings {
    const declared = this.declared.map(({ options }) => options);
    return resolveSettings(merge(this.defaults, ...declared, this.configured), placeOf(this.name));
  }

  declare(declarations: readonly Declared[]): OptionLayers {
    const declared = [...this.declared];
    for (const next of declarations) {
      for (const earlier of declared) this.assertAgree(earlier, next);
      declared.push(next);
    }
    return new OptionLayers(this.name, this.defaults, declared, this.configured);
  }

  configure(options: ParsedOptions): OptionLayers {
    // Naming one failure rule drops the default other, so both are first pinned as they are.
    const { failureThreshold, failureRateThreshold } = this.resolve();
    const configured = merge(this.configured, { failureThreshold, failureRateThreshold }, options);
    return new OptionLayers(this.name, this.defaults, this.declared, configured);
  }

  private assertAgree(one: Declared, other: Declared): void {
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
