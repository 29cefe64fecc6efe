import type { CircuitOptions, RateLimitWindow } from './options.js';

type Checked<Value> = Value extends (...args: never[]) => unknown
  ? 'function'
  : Value extends object
    ? { [Field in keyof Value]: Checked<Value[Field]> }
    : string extends Value
      ? never
      : Value;

type Complete = Checked<Required<CircuitOptions>>;
type OneWindow = Checked<RateLimitWindow>;
type WithoutDefault = 'classifyError' | 'classifyResult' | 'timeout' | 'cooperative';

/**
 * A circuit's options as plain JSON, with the defaults filled in. Durations are in milliseconds,
 * and a function shows as `'function'`.
 */
export interface OptionsInEffect
  extends
    Omit<Complete, WithoutDefault | 'openDuration' | 'rateLimit'>,
    Partial<Pick<Complete, WithoutDefault>> {
  openDuration: Complete['openDuration'] | 'auto';
  /** A list of windows can also be read as its first window. */
  rateLimit: OneWindow | (OneWindow & readonly OneWindow[]) | false;
}

export const toJson = (options: unknown): string =>
  JSON.stringify(options, (_, value: unknown) =>
    typeof value === 'function' ? 'function' : value,
  );

export function inEffect(settings: object): OptionsInEffect {
  const options = JSON.parse(toJson(settings)) as OptionsInEffect;
  const { rateLimit } = options;
  if (!Array.isArray(rateLimit)) return options;
  // A program written for a single window reads `rateLimit.limit`, so a list also has the fields of
  // its first window. They are not enumerable, and so stay out of JSON.
  for (const [field, value] of Object.entries(rateLimit[0] as object)) {
    Object.defineProperty(rateLimit, field, { value });
  }
  return options;
}
