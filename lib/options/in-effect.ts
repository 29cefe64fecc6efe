import type { CircuitOptions } from './options.js';

type Checked<Value> = Value extends (...args: never[]) => unknown
  ? 'function'
  : Value extends object
    ? { [Field in keyof Value]: Checked<Value[Field]> }
    : string extends Value
      ? never
      : Value;

type Complete = Checked<Required<CircuitOptions>>;
type WithoutDefault = 'classifyError' | 'classifyResult' | 'timeout' | 'cooperative';

/**
 * A circuit's options as plain JSON, with the defaults filled in. Durations are in milliseconds,
 * and a function shows as `'function'`.
 */
export interface OptionsInEffect
  extends Omit<Complete, WithoutDefault | 'openDuration'>, Partial<Pick<Complete, WithoutDefault>> {
  openDuration: Complete['openDuration'] | 'auto';
}

export const toJson = (options: unknown): string =>
  JSON.stringify(options, (_, value: unknown) =>
    typeof value === 'function' ? 'function' : value,
  );
