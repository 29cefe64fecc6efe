import { toJson } from '../options/in-effect.js';
import { type GivenCallOptions, OPTIONS, type ParsedOptions } from '../settings/definitions.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import type { Declared } from '../circuits/option-layers.js';
import type { AppLog } from './app-log.js';
import type { Checked } from './binding.js';
import { isTypo } from '../options/typo.js';
import { placeOf } from '../options/values.js';

type SharedOption = keyof ParsedOptions & keyof GivenCallOptions;

/** The options that both a circuit and a decorator can have. The decorator's value wins. */
const SHARED_OPTIONS = OPTIONS.filter(({ level }) => level === 'both').map(
  ({ name }) => name as SharedOption,
);

/** A circuit with the decorators that name it. */
interface Used {
  readonly circuit: NamedCircuit;
  readonly uses: readonly Checked[];
}

/** Warns of options that are valid, but cannot do what was probably meant. */
export function hintAtBoot(all: readonly Used[], log: Pick<AppLog, 'log' | 'warn'>): void {
  const named = all.filter(({ circuit, uses }) => uses[0] ?? listings(circuit).some(isFeature));
  for (const used of all) {
    const hints = [
      misspelt(used, named),
      ...SHARED_OPTIONS.map((option) => overridden(used, option)),
    ];
    for (const hint of hints) if (hint) log.warn(hint, { circuit: used.circuit.name });
  }
  const names = all.filter(lacksTimeout).map(({ circuit }) => JSON.stringify(circuit.name));
  if (names.length === 0) return;
  log.log(
    `No timeout is set for ${names.join(', ')}, so a hang is never counted. Set one, or timeout: false.`,
  );
}

/** The adaptive rules see a hang without one. */
const lacksTimeout = ({ circuit, uses }: Used): boolean =>
  !circuit.settings.adaptive &&
  circuit.settings.timeout === undefined &&
  (uses.length === 0 || uses.some(({ own }) => own.timeout === undefined));

/** Where the circuit's options stand in `forRoot` or `forFeature`. */
const listings = ({ layers }: NamedCircuit): Declared[] => layers.declared.filter(({ by }) => by);

const isFeature = ({ by }: Declared): boolean => by === 'feature';

/**
 * Finds a circuit that is listed in a module's options but not used, and whose name is a typo away
 * from one of `named`: the circuits that decorators and feature modules declare.
 */
function misspelt({ circuit, uses }: Used, named: readonly Used[]): string | undefined {
  const [listing, second] = listings(circuit);
  if (!listing || second || uses.length > 0) return undefined;
  for (const other of named) {
    // One feature is not taken to mean another's circuit.
    const meant = other.uses[0] ?? (isFeature(listing) ? undefined : listings(other.circuit)[0]);
    if (!meant || !isTypo(circuit.name, other.circuit.name)) continue;
    if (listings(other.circuit).some(({ place }) => place === listing.place)) continue;
    return (
      `${placeOf(circuit.name)} has options in ${listing.place}, but no decorator names it. ` +
      `Is it meant to be ${JSON.stringify(other.circuit.name)}, from ${meant.place}?`
    );
  }
  return undefined;
}

function overridden({ circuit, uses }: Used, option: SharedOption): string | undefined {
  const setters = listings(circuit).filter(({ options }) => options[option] !== undefined);
  const listing = setters.find(({ by }) => by === 'root') ?? setters[0];
  if (!listing || uses.length === 0) return undefined;
  const value = toJson(listing.options[option]);
  const differs = ({ own }: Checked): boolean =>
    own[option] !== undefined && toJson(own[option]) !== value;
  if (!uses.every(differs)) return undefined;
  return (
    `${placeOf(circuit.name)}: the ${option} in ${listing.place} applies to no decorator, as ` +
    `each has its own, which wins: ${uses.map(({ place }) => place).join(', ')}. ` +
    'Set it in one place.'
  );
}
