// All that the library knows of Nest beyond its public API. Any release of Nest may change these
// things, so `npm run check:package` runs on the newest one of each major version too.
import { RequestMethod, type Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';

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
