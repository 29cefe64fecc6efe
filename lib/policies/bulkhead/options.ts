import * as v from 'valibot';
import type { OptionDefinitions } from '../../options/definition.js';
import { duration, fields, orFalse, whole } from '../../options/values.js';

const bulkheadFields = fields({
  maxConcurrent: whole(1),
  maxQueue: v.optional(whole(0), 0),
  queueTimeout: v.optional(duration(), 10_000),
});

export const options = {
  bulkhead: { level: 'circuit', schema: orFalse(bulkheadFields), default: false },
} as const satisfies OptionDefinitions;

export type BulkheadSettings = v.InferOutput<typeof bulkheadFields>;
