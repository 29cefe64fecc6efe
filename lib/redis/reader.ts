import * as v from 'valibot';
import type { EventBus } from '../events/event-bus.js';
import { shorten } from '../events/failure-summary.js';
import { type Address, addressSchema } from './format.js';

/** Parses values from Redis, and skips with a warning those that some other program has written. */
export class Reader {
  constructor(private readonly bus: EventBus) {}

  read<T>(schema: v.GenericSchema<unknown, T>, text: unknown): T | undefined {
    const result = v.safeParse(schema, text);
    if (result.success) return result.output;
    this.bus.warnOf(
      'unreadable value',
      `Ignored a value in Redis that is not in the expected format: ${JSON.stringify(shorten(text))}. ` +
        'Check that nothing else writes under this prefix.',
    );
    return undefined;
  }

  /** The readable entries of a hash, each with its id and its address. */
  entries<T>(
    schema: v.GenericSchema<unknown, T>,
    hash: Record<string, string>,
  ): Map<string, T & Address> {
    const found = new Map<string, T & Address>();
    for (const [id, text] of Object.entries(hash)) {
      const value = text === '' ? undefined : this.read(schema, text);
      const address = value && this.read(addressSchema, id);
      if (address) found.set(id, { ...value, ...address });
    }
    return found;
  }
}
