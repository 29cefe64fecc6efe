import * as v from 'valibot';
import {
  anyObject,
  duration,
  fields,
  flag,
  flagOr,
  isRecord,
  orFalse,
  percentageOrNone,
  type Schema,
  syncCallback,
  text,
  type UserFunction,
  word,
} from '../options/values.js';
import {
  CALL_OPTIONS,
  CIRCUIT_OPTIONS,
  type GivenCallOptions,
  type NamedOption,
  OPTIONS,
  type ParsedOptions,
} from './definitions.js';

const entriesOf = (
  options: readonly NamedOption[],
  schemaOf = (option: NamedOption): Schema<unknown> => option.schema,
): v.ObjectEntries =>
  Object.fromEntries(options.map((option) => [option.name, v.optional(schemaOf(option))]));

export const nameSchema = text(1, 200);
export const MAX_REASON_LENGTH = 500;
export const reasonSchema = v.optional(v.string('a text'));
export const signalSchema = v.optional(v.instance(AbortSignal, 'an AbortSignal'));

export const circuitSchema = fields(entriesOf(CIRCUIT_OPTIONS)) as Schema<ParsedOptions>;

export const executeSchema = fields({
  ...entriesOf(CALL_OPTIONS),
  signal: signalSchema,
}) as Schema<GivenCallOptions & { signal?: AbortSignal }>;

export const decoratorSchema = fields({
  name: v.optional(nameSchema),
  ...entriesOf(OPTIONS, ({ schema, onDecorator }) => onDecorator?.schema ?? schema),
  key: v.optional(syncCallback<UserFunction>()),
  signal: v.optional(syncCallback<UserFunction>()),
  returns: v.optional(
    word(['promise', 'observable', 'iterable'], "'promise', 'observable' or 'iterable'"),
  ),
});

const HOUR = 3_600_000;

export const faultSchema = orFalse(
  v.pipe(
    fields({
      failureRate: v.optional(percentageOrNone),
      error: v.optional(
        v.union([text(1, 200), anyObject], 'an error, or a text of up to 200 characters'),
      ),
      delay: v.optional(duration(0), 0),
      duration: v.message(
        v.pipe(duration(), v.maxValue(HOUR)),
        "a duration of at most an hour, like '5m'",
      ),
    }),
    v.transform(({ failureRate, error, ...rest }) => ({
      failureRate: failureRate ?? (rest.delay && !error ? 0 : 100),
      error: error ?? 'A fault was injected',
      ...rest,
    })),
  ),
);

const moduleFields = {
  enabled: v.optional(flag(), true),
  defaults: v.optional(circuitSchema, {}),
  // Each circuit is checked on its own, so that the error can name it.
  circuits: v.optional(anyObject, {}),
  store: v.optional(
    v.custom(
      (input) => isRecord(input) && typeof input.connect === 'function' && 'formatVersion' in input,
      'a RedisCircuitStore',
    ),
  ),
  allowFaults: v.optional(flag(), false),
  interceptor: v.optional(flagOr('filter'), true),
  logs: v.optional(flagOr('text', 'json'), 'text'),
};

export const moduleSchema = fields(
  moduleFields,
  "A circuit's options belong in defaults, or under its name in circuits.",
);

export type FaultSettings = v.InferOutput<typeof faultSchema>;
export type DecoratorSettings = v.InferOutput<typeof decoratorSchema>;
