import { ConfigurableModuleBuilder } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { lastValueFrom, merge, Subject } from 'rxjs';
import { circuitSchema, nameSchema } from '../settings/schema.js';
import { anyObject, parse, placeOf } from '../options/values.js';
import type { Catalog } from '../circuits/catalog.js';
import type { Declared } from '../circuits/option-layers.js';
import { importsOf, type NestModule, providedBy } from './internals.js';

export type Listed = Declared & { readonly name: string };

export const { ConfigurableModuleClass: FeatureModule, MODULE_OPTIONS_TOKEN: FEATURE_OPTIONS } =
  new ConfigurableModuleBuilder<object>().build();

/** Checks one circuit's name and options. */
export function checked(
  name: string,
  written: unknown,
  place: string,
  by?: Declared['by'],
): Listed {
  parse(nameSchema, name, place, 'name');
  const where = placeOf(name) + (by === 'feature' ? ` in ${place}` : '');
  return { name, options: parse(circuitSchema, written, where), written, place, by };
}

/** Checks the root's or a feature's options by name. */
export const listed = (circuits: unknown, place: string, by: Declared['by']): Listed[] =>
  Object.entries(parse(anyObject, circuits, place, 'circuits')).map(([name, written = {}]) =>
    checked(name, written, place, by),
  );

/** What `forFeature` was given, which can be read before any provider is made. */
export const plainFeatures = (modules: ModulesContainer): Listed[] =>
  [...modules.values()].flatMap((feature) => {
    const options = providedBy(feature, FEATURE_OPTIONS);
    if (!options?.isUseValue) return [];
    return listedBy(importersOf([feature], modules), options.value);
  });

/**
 * For the features that are asynchronous or loaded lazily; declaring one twice changes nothing.
 * It resolves once the importer's other features are in too, as Nest waits for only one of them.
 */
export async function declareFeature(
  catalog: Catalog,
  given: unknown,
  modules: ModulesContainer,
): Promise<void> {
  const own = [...modules.values()].filter((module) => {
    const options = providedBy(module, FEATURE_OPTIONS);
    return options !== undefined && options.value === given;
  });
  const importers = importersOf(own, modules);
  for (const circuit of listedBy(importers, given)) catalog.declare(circuit.name, [circuit]);
  for (const feature of own) declared(feature).complete();

  const siblings = importers
    .flatMap(importsOf)
    .filter((module) => providedBy(module, FEATURE_OPTIONS)?.isSingleton());
  await lastValueFrom(merge(...siblings.map(declared)), { defaultValue: undefined });
}

const signals = new WeakMap<NestModule, Subject<never>>();

/** Completes when the feature's circuits are declared. */
function declared(feature: NestModule): Subject<never> {
  if (!signals.has(feature)) signals.set(feature, new Subject());
  return signals.get(feature)!;
}

const importersOf = (features: NestModule[], modules: ModulesContainer): NestModule[] =>
  [...modules.values()].filter((module) =>
    importsOf(module).some((imported) => features.includes(imported)),
  );

const listedBy = ([importer]: NestModule[], given: unknown): Listed[] =>
  listed(given ?? {}, `the feature ${importer?.name ?? 'loaded lazily'}`, 'feature');
