import { Plan } from '../settings/call-plan.js';
import { CALL_OPTIONS, type GivenCallOptions } from '../settings/definitions.js';
import { type DecoratorSettings, decoratorSchema } from '../settings/schema.js';
import {
  invalid,
  isBlank,
  isRecord,
  parse,
  placeOf,
  type UserFunction,
} from '../options/values.js';
import type { Partition } from '../circuits/partition.js';
import { keyText } from '../circuits/key.js';
import type { NamedCircuit } from '../circuits/named-circuit.js';
import type { Declared } from '../circuits/option-layers.js';
import type { Habit } from '../pipeline/shapes/early.js';
import type { Declaration } from './declaration.js';
import { handlesWrites, isEntryPoint, isProcessor } from './internals.js';
import { POSTPONING } from './jobs/postpone.js';

type Fields = Record<string, unknown>;

/** A declaration, checked and split into what belongs to the circuit and to the call. */
export interface Checked extends Declared, Pick<DecoratorSettings, 'key' | 'signal' | 'returns'> {
  readonly declaration: Declaration;
  readonly name: string;
  /** The call options that the decorator sets. Its plan also has those that its place implies. */
  readonly own: GivenCallOptions;
  readonly plan: Plan;
}

/** `prototype` is that of the class in use, which may inherit the declaration. */
export function check(declaration: Declaration, prototype: object): Checked {
  const given = optionsOf(declaration.arguments);
  const asked = isRecord(given) && given.name;
  const wanted = typeof asked === 'string' && !isBlank(asked) ? asked : declaration.place;
  const where = `${placeOf(wanted)} on ${declaration.place}`;
  const { name = wanted, key, signal, returns, ...rest } = parse(decoratorSchema, given, where);
  const options: Fields = rest;

  const onClass = declaration.method === undefined;
  if (onClass) assertRoutable(prototype, where, { key, signal, returns });
  // A call option belongs to this method alone, and the others to its circuit.
  const own: Fields = {};
  for (const { name: option, methodOnly, onDecorator } of CALL_OPTIONS) {
    const value = options[option];
    delete options[option];
    if (onClass && methodOnly) {
      assertUnset(where, option, value);
      own[option] = false;
    } else if (value !== undefined) {
      own[option] = onDecorator ? onDecorator.convert(value as never, prototype, where) : value;
    }
  }
  const plan = new Plan({ ...impliedByPlace(declaration, prototype.constructor, own), ...own });
  const { place } = declaration;
  return { declaration, name, options, written: given, place, own, plan, key, signal, returns };
}

/** The defaults of a method that Nest itself calls. They win over those of its circuit. */
function impliedByPlace({ prototype, method }: Declaration, type: object, own: Fields): Fields {
  if (method === undefined) return {};
  if (method === 'process' && isProcessor(type) && !own.fallback) return POSTPONING;
  return handlesWrites(Reflect.get(prototype, method) as object) ? { retry: false } : {};
}

function optionsOf([first, second = {}]: readonly unknown[]): unknown {
  if (isRecord(first)) return first;
  return isRecord(second) && first !== undefined ? { ...second, name: first } : second;
}

function assertRoutable(prototype: object, where: string, methodOptions: object): void {
  if (!isEntryPoint(prototype.constructor)) {
    throw new TypeError(
      `${where}: the class is no controller, resolver or gateway. Decorate its methods instead.`,
    );
  }
  for (const [option, value] of Object.entries(methodOptions)) assertUnset(where, option, value);
}

function assertUnset(where: string, option: string, value: unknown): void {
  if (value) throw invalid(where, option, value, 'left out on a class, and set on a method');
}

/** A declaration at work in one app. */
export class Binding {
  readonly habit: Habit = {};

  constructor(
    readonly checked: Checked,
    readonly circuit: NamedCircuit,
  ) {}

  signalFor(self: unknown, args: unknown[]): AbortSignal | undefined {
    const { signal: pick } = this.checked;
    return pick && this.pickSignal(pick, self, args);
  }

  partitionFor(self: unknown, args: unknown[]): Partition {
    const { key } = this.checked;
    return key ? this.pickPartition(key, self, args) : this.circuit.root;
  }

  private pickSignal(pick: UserFunction, self: unknown, args: unknown[]): AbortSignal | undefined {
    return this.circuit.root.safely('signal', () => {
      const picked = pick.apply(self, args) ?? undefined;
      if (picked === undefined || picked instanceof AbortSignal) return picked;
      throw new TypeError('It must return an AbortSignal, or nothing');
    });
  }

  private pickPartition(key: UserFunction, self: unknown, args: unknown[]): Partition {
    const { circuit } = this;
    return circuit.partition(circuit.root.safely('key', () => keyText(key.apply(self, args))));
  }
}
