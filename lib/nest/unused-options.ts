import { toJson } from '../options/in-effect.js';
import { circuitSchema } from '../settings/schema.js';
import type { Settings } from '../settings/definitions.js';
import { merge } from '../settings/settings.js';
import { parse, placeOf } from '../options/values.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import { summarize } from '../events/failure-summary.js';
import type { AppLog } from './app-log.js';

const WARNED = Symbol('warned');

/** Warns, once for each circuit, when `getOrCreate` is given options that the circuit lacks. */
export class UnusedOptions {
  /** What each circuit was last given. An app may call on every request, and checking is slow. */
  private readonly last = new Map<NamedCircuit, string | typeof WARNED>();

  constructor(private readonly log: Pick<AppLog, 'warn'>) {}

  check(circuit: NamedCircuit, given: unknown): void {
    const last = this.last.get(circuit);
    if (last === WARNED) return;
    let complaint: string | undefined;
    try {
      const text = toJson(given);
      if (text === last) return;
      this.last.set(circuit, text);
      complaint = difference(circuit, given);
    } catch (error) {
      complaint = `They are also invalid: ${JSON.stringify(summarize(error).message)}`;
    }
    if (!complaint) return;
    this.last.set(circuit, WARNED);
    this.log.warn(
      `${placeOf(circuit.name)} exists, so the options given to getOrCreate() do not apply. ${complaint}. ` +
        'Set them in one place, such as the circuits of CircuitBreakerModule.',
      { circuit: circuit.name },
    );
  }
}

function difference({ layers }: NamedCircuit, given: unknown): string | undefined {
  // What an operator has configured since is no mistake of the caller's.
  const settings = layers.asDeclared().resolve();
  const wanted = merge(parse(circuitSchema, given, 'getOrCreate()'));
  const differences = (Object.keys(wanted) as (keyof Settings)[])
    .map((option) => [option, toJson(wanted[option]), toJson(settings[option]) ?? 'not set'])
    .filter(([, asked, has]) => asked !== has)
    .map(([option, asked, has]) => `${option} is ${has}, not ${asked}`);
  if (differences.length === 0) return undefined;
  const places = new Set(layers.declared.map(({ place }) => place));
  return `From ${[...places].join(' and ')}, ${differences.join('; ')}`;
}
