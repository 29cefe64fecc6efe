import * as v from 'valibot';
import type { CallOptions, CircuitOptions, RetryOptions } from './options.js';
import {
  anyObject,
  callback,
  decimal,
  duration,
  fields,
  flag,
  flagOr,
  isObject,
  orFalse,
  percentage,
  percentageOrNone,
  ratio,
  syncCallback,
  text,
  tidy,
  whole,
  word,
} from './values.js';

type UserFunction = (this: unknown, ...args: unknown[]) => unknown;

const factor = v.optional(decimal(1, 100), 2);

const retryFields = v.pipe(
  fields({
    attempts: v.optional(whole(1, 100), 3),
    delay: v.optional(duration(0), 200),
    maxDelay: v.optional(duration(0)),
    factor,
    jitter: v.optional(flag(), true),
    retryIf: v.optional(syncCallback<RetryOptions['retryIf']>()),
  }),
  v.transform((retry) => ({ ...retry, maxDelay: retry.maxDelay ?? Math.max(10_000, retry.delay) })),
);

const retrySwitch = v.pipe(
  flag(', or an object'),
  v.transform((on) => on && v.parse(retryFields, {})),
);

const countWindow = fields({
  type: word(['count'], "'count' or 'time'"),
  size: whole(1),
});
const timeWindow = fields({ type: word(['time'], "'time'"), size: duration() });

const growingDuration = fields({ initial: duration(), max: duration(), factor });
const fixedDuration = duration(1, ", or 'auto', or { initial, max, factor }");

const sharedEntries = {
  timeout: v.optional(orFalse(duration(1, ', or false'))),
  retry: v.optional(v.lazy((input) => (isObject(input) ? retryFields : retrySwitch))),
  idleTimeout: v.optional(orFalse(duration(1, ', or false'))),
  maxWait: v.optional(orFalse(duration(0, ', or false'))),
  detached: v.optional(flag()),
};

const circuitEntries = {
  failureThreshold: v.optional(orFalse(whole(1))),
  failureRateThreshold: v.optional(orFalse(percentage)),
  slidingWindow: v.optional(
    v.lazy((input) => (isObject(input) && tidy(input.type) === 'time' ? timeWindow : countWindow)),
  ),
  minimumCalls: v.optional(whole(1)),
  slowCallDuration: v.optional(orFalse(duration(1, ', or false'))),
  slowCallRateThreshold: v.optional(percentage),
  openDuration: v.optional(
    v.lazy((input) => {
      if (tidy(input) === 'auto') return word(['auto'], "'auto'");
      return isObject(input) ? growingDuration : fixedDuration;
    }),
  ),
  halfOpenMaxCalls: v.optional(whole(1, 1000)),
  successThreshold: v.optional(whole(1)),
  probeTimeout: v.optional(duration()),
  classifyError: v.optional(syncCallback<CircuitOptions['classifyError']>()),
  classifyResult: v.optional(syncCallback<CircuitOptions['classifyResult']>()),
  bulkhead: v.optional(
    orFalse(
      fields({
        maxConcurrent: whole(1),
        maxQueue: v.optional(whole(0), 0),
        queueTimeout: v.optional(duration(), 10_000),
      }),
    ),
  ),
  retryBudget: v.optional(
    orFalse(fields({ ratio: v.optional(ratio, 0.1), burst: v.optional(whole(1), 10) })),
  ),
  rateLimit: v.optional(orFalse(fields({ limit: whole(1), per: duration() }))),
  maxKeys: v.optional(whole(1)),
  adaptive: v.optional(flag()),
  critical: v.optional(flag()),
  enforce: v.optional(flag()),
  ...sharedEntries,
};

const fallbackIf = v.optional(syncCallback<CallOptions['fallbackIf']>());

const hedgeDelay = v.lazy((input) =>
  tidy(input) === 'auto' ? word(['auto'], "'auto'") : duration(0, ", or 'auto'"),
);
const hedge = v.optional(
  orFalse(fields({ delay: hedgeDelay, attempts: v.optional(whole(2, 10), 2) })),
);

export const nameSchema = text(1, 200);
export const MAX_REASON_LENGTH = 500;
export const reasonSchema = v.optional(v.string('a text'));
export const circuitSchema = fields(circuitEntries);

export const callEntries = {
  ...sharedEntries,
  signal: v.optional(v.instance(AbortSignal, 'an AbortSignal')),
  hedge,
  fallback: v.optional(callback<UserFunction>()),
  fallbackIf,
};
export const executeSchema = fields(callEntries);

export const decoratorSchema = fields({
  name: v.optional(nameSchema),
  ...circuitEntries,
  fallback: v.optional(
    v.union([v.string(), callback<UserFunction>()], "a method's name or a function"),
  ),
  fallbackIf,
  key: v.optional(syncCallback<UserFunction>()),
  signal: v.optional(syncCallback<UserFunction>()),
  hedge,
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

export const moduleSchema = fields({
  defaults: v.optional(circuitSchema, {}),
  // Each circuit is checked on its own, so that the error can name it.
  circuits: v.optional(anyObject, {}),
  store: v.optional(
    v.custom(
      (input) => isObject(input) && typeof input.connect === 'function' && 'formatVersion' in input,
      'a RedisCircuitStore',
    ),
  ),
  allowFaults: v.optional(flag(), false),
  interceptor: v.optional(flagOr('filter'), true),
  logs: v.optional(flagOr('text', 'json'), 'text'),
});

/** Circuit options as the user gave them, checked and in milliseconds. */
export type ParsedOptions = v.InferOutput<typeof circuitSchema>;
/** The options of one call. What it leaves out comes from the circuit. */
export type CallSettings = v.InferOutput<typeof executeSchema>;
export type FaultSettings = v.InferOutput<typeof faultSchema>;
export type DecoratorSettings = v.InferOutput<typeof decoratorSchema>;
