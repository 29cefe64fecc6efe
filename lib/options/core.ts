import * as v from 'valibot';
import type { InEffect, OptionDefinitions } from './definition.js';
import type { CircuitOptions } from './options.js';
import {
  duration,
  fields,
  flag,
  growthFactor,
  isRecord,
  orFalse,
  percentage,
  ratio,
  syncCallback,
  tidy,
  whole,
  word,
} from './values.js';

const countWindow = fields({ type: word(['count'], "'count' or 'time'"), size: whole(1) });
const timeWindow = fields({ type: word(['time'], "'time'"), size: duration() });
const slidingWindow = v.lazy((input) =>
  isRecord(input) && tidy(input.type) === 'time' ? timeWindow : countWindow,
);

const growingDuration = fields({ initial: duration(), max: duration(), factor: growthFactor });
const fixedDuration = duration(1, ", or 'auto', or { initial, max, factor }");
const openDuration = v.lazy((input) => {
  if (tidy(input) === 'auto') return word(['auto'], "'auto'");
  return isRecord(input) ? growingDuration : fixedDuration;
});

const retryBudget = fields({ ratio: v.optional(ratio, 0.1), burst: v.optional(whole(1), 10) });
const durationOrFalse = orFalse(duration(1, ', or false'));
const classifier = syncCallback<NonNullable<CircuitOptions['classifyError']>>();

/** The options of the breaker and of a single attempt. Each policy defines its own. */
export const CORE_OPTIONS = {
  failureThreshold: { level: 'circuit', schema: orFalse(whole(1)), default: 10 },
  failureRateThreshold: { level: 'circuit', schema: orFalse(percentage), default: 50 },
  slidingWindow: { level: 'circuit', schema: slidingWindow, default: { type: 'count', size: 100 } },
  minimumCalls: { level: 'circuit', schema: whole(1), default: 20 },
  slowCallDuration: { level: 'circuit', schema: durationOrFalse, default: false },
  slowCallRateThreshold: { level: 'circuit', schema: percentage, default: 50 },
  openDuration: { level: 'circuit', schema: openDuration, default: 'auto' },
  halfOpenMaxCalls: { level: 'circuit', schema: whole(1, 1000), default: 1 },
  successThreshold: { level: 'circuit', schema: whole(1), default: 3 },
  probeTimeout: { level: 'circuit', schema: duration(), default: 30_000 },
  classifyError: { level: 'circuit', schema: classifier },
  classifyResult: { level: 'circuit', schema: classifier },
  retryBudget: {
    level: 'circuit',
    schema: orFalse(retryBudget),
    default: { ratio: 0.1, burst: 10 },
  },
  maxKeys: { level: 'circuit', schema: whole(1), default: 1000 },
  critical: { level: 'circuit', schema: flag(), default: false },
  enforce: { level: 'circuit', schema: flag(), default: true },
  timeout: { level: 'both', schema: durationOrFalse },
  idleTimeout: { level: 'both', schema: durationOrFalse, default: false },
  detached: { level: 'both', schema: flag(), default: false },
  // It has no default, since a call that leaves it unset follows its enclosing call.
  cooperative: { level: 'both', schema: flag() },
} as const satisfies OptionDefinitions;

/** Marks the settings of a user who has named no failure rule. As a symbol, it stays out of JSON. */
export const DEFAULT_RULES = Symbol('default rules');

/** Marks the settings of a user who has not said `adaptive: false`. */
export const PACES_WAITERS = Symbol('paces waiters');

export type CoreSettings = InEffect<typeof CORE_OPTIONS, 'circuit'> & {
  [DEFAULT_RULES]?: boolean;
  [PACES_WAITERS]?: boolean;
};
export type CoreCallOptions = InEffect<typeof CORE_OPTIONS, 'call'>;
