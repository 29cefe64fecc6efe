import * as v from 'valibot';
import type { InEffect, OptionDefinitions } from '../../options/definition.js';
import { duration, fields, flag, orFalse, whole } from '../../options/values.js';

const MAX_WINDOWS = 8;
const LIST = `a list of 1 to ${MAX_WINDOWS} windows, or false`;

const oneWindow = fields({
  limit: whole(1, 1e11),
  per: duration(),
  weighted: v.optional(flag()),
  shared: v.optional(flag()),
});
const list = v.pipe(v.array(oneWindow), v.minLength(1, LIST), v.maxLength(MAX_WINDOWS, LIST));
const oneOrList = v.lazy((input) => (Array.isArray(input) ? list : oneWindow));

export const options = {
  rateLimit: { level: 'circuit', schema: orFalse(oneOrList), default: false },
} as const satisfies OptionDefinitions;

export type WindowSettings = v.InferOutput<typeof oneWindow>;

/** The windows of a circuit's `rateLimit`. */
export const windowsIn = ({ settings }: { readonly settings: object }): WindowSettings[] =>
  [(settings as InEffect<typeof options, 'circuit'>).rateLimit || []].flat();

/** What an attempt takes of a window. */
export const amountIn = ({ weighted }: WindowSettings, cost: number): number =>
  weighted ? cost : 1;
