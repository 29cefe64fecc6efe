import type { Redis } from 'ioredis';
import * as v from 'valibot';
import { duration, fields, isRecord, text, whole } from '../options/values.js';
import { defaultInstance } from '../circuits/store.js';

const SYNC_INTERVALS = 'a duration from 50 ms to a minute';

export const storeSchema = fields({
  // A Cluster has all that is used of a Redis.
  client: v.custom<Redis>(
    (input) => isRecord(input) && typeof input.defineCommand === 'function',
    'an ioredis client',
  ),
  prefix: v.pipe(
    text(1, 200),
    v.excludes('{}', 'free of {}, which would scatter the keys over a cluster'),
  ),
  quorum: v.optional(whole(1)),
  syncInterval: v.optional(v.pipe(duration(50), v.maxValue(60_000, SYNC_INTERVALS)), 3000),
  instance: v.optional(text(1, 200), defaultInstance),
});

export type StoreSettings = v.InferOutput<typeof storeSchema>;
