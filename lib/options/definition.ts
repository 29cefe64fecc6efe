import type * as v from 'valibot';
import type { Schema } from './values.js';

/** A circuit has an option for all its calls, and a call for itself. With `both`, the call's wins. */
export type Level = 'circuit' | 'call' | 'both';

/** All that the library needs to know of one option. */
export interface OptionDefinition<Value = unknown> {
  readonly level: Level;
  readonly schema: Schema<Value>;
  /** The circuit's value where the user sets none. */
  readonly default?: Value;
  /** Whether it needs a method, and so is refused on a decorated class. */
  readonly methodOnly?: boolean;
  /** For an option that the decorator takes in another form than `execute` does. */
  readonly onDecorator?: {
    readonly schema: Schema<unknown>;
    /** Gives the call's value. `place` names the decorator in an error. */
    convert(given: never, prototype: object, place: string): Value;
  };
}

export type OptionDefinitions = Record<string, OptionDefinition>;

type ValueOf<Definition extends OptionDefinition> = v.InferOutput<Definition['schema']>;

type NamesAt<All extends OptionDefinitions, At extends Level> = {
  [Name in keyof All]: All[Name]['level'] extends At | 'both' ? Name : never;
}[keyof All];

/** The options that the user has set at one level, checked and in milliseconds. */
export type Given<All extends OptionDefinitions, At extends Level> = {
  [Name in NamesAt<All, At>]?: ValueOf<All[Name]>;
};

/** The options at one level, with the defaults filled in. */
export type InEffect<All extends OptionDefinitions, At extends Level> = {
  readonly [Name in NamesAt<All, At>]: All[Name] extends { default: unknown }
    ? ValueOf<All[Name]>
    : ValueOf<All[Name]> | undefined;
};
