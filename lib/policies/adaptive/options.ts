import type { OptionDefinitions } from '../../options/definition.js';
import { flag } from '../../options/values.js';

/** Its default is `false` for a user who names a classic rule, which the settings work out. */
export const options = {
  adaptive: { level: 'circuit', schema: flag(), default: true },
} as const satisfies OptionDefinitions;
