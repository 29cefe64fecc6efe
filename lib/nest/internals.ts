// All that the library knows of Nest beyond its public API. Any release of Nest may change these
// things, so `npm run check:package` runs on the newest one of each major version too.
import { RequestMethod, type Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import { afterMicrotasks } from '../pipeline/timers.js';

/** Nest's record of a module. */
export type NestModule = NonNullable<ReturnType<ModulesContainer['get']>>;

/** Puts a module at one end of the order in which Nest calls each lifecycle hook. */
export function rankForHooks(modules: ModulesContainer, type: Type, rank: number): void {
  for (const module of modules.values()) {
    // Nest sorts by `distance` from the root, and since 12.8 by `hooksPriority` before that.
    if (module.metatype === type) Object.assign(module, { distance: rank, hooksPriority: rank });
  }
}

export interface Provided {
  /** Set once the provider has been made, and from the start for a `useValue`. */
  readonly value: unknown;
  readonly isUseValue: boolean;
  /** False if it waits for a request. */
  readonly isSingleton: () => boolean;
}

/** What the module itself provides under the token, even before the providers are made. */
export function providedBy(module: NestModule, token: string | symbol): Provided | undefined {
  const wrapper = module.providers.get(token);
  if (!wrapper) return undefined;
  return {
    value: wrapper.instance,
    isUseValue: !wrapper.metatype,
    isSingleton: () => wrapper.isDependencyTreeStatic(),
  };
}

export const importsOf = (module: NestModule): NestModule[] => [...module.imports];

/**
 * Nest 11 lists a class's injected properties as it finds them for a first request, and a request
 * that overlaps gets only those that are listed so far. A class with one property is safe, but not
 * once we add `ours`. So for such classes, this hides the list while it is being filled.
 */
export function hidePartialProperties(ours: symbol): void {
  const { prototype } = InstanceWrapper;
  // oxlint-disable-next-line typescript/unbound-method -- it is called with its wrapper
  const { getPropertiesMetadata } = prototype;
  const filled = new WeakSet<InstanceWrapper>();
  prototype.getPropertiesMetadata = function (this: InstanceWrapper) {
    const found = getPropertiesMetadata.call(this);
    if (!found || !this.metatype || filled.has(this)) return found;
    const wanted = (Reflect.getMetadata('self:properties_metadata', this.metatype) ?? []) as {
      key: unknown;
    }[];
    const has = (list: { key: unknown }[], key: unknown): boolean =>
      list.some((each) => each.key === key);
    if (!has(wanted, ours) || wanted.every(({ key }) => has(found, key))) return found;
    // The search needs no I/O, and what it has not found by then is optional.
    afterMicrotasks(() => filled.add(this));
    return undefined as never;
  };
}

const ENTRY_POINT_MARKS = [
  '__controller__',
  '__entryProvider__',
  'graphql:resolver_type',
  'websockets:is_gateway',
];

/** Whether the class is a controller, a resolver or a gateway. */
export const isEntryPoint = (type: object): boolean =>
  ENTRY_POINT_MARKS.some((mark) => Reflect.hasMetadata(mark, type));

/** Whether the class has `@Processor()` of `@nestjs/bullmq`. */
export const isProcessor = (type: object): boolean =>
  Reflect.hasMetadata('bullmq:processor_metadata', type);

const NOT_IDEMPOTENT: unknown[] = [RequestMethod.POST, RequestMethod.PATCH, RequestMethod.ALL];

/** Whether the method handles requests that are not safe to repeat: a POST, a PATCH or a mutation. */
export const handlesWrites = (method: object): boolean =>
  NOT_IDEMPOTENT.includes(Reflect.getMetadata('method', method)) ||
  Reflect.getMetadata('graphql:resolver_type', method) === 'Mutation';
