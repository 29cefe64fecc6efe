import { ConfigurableModuleBuilder } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { circuitSchema, nameSchema } from '../options/schema.js';
import { anyObject, parse } from '../options/values.js';
import type { Catalog } from '../circuits/catalog.js';
import { type Declared, placeOf } from '../circuits/option-layers.js';

export type Listed = Declared & { readonly name: string };

export const { ConfigurableModuleClass: FeatureModule, MODULE_OPTIONS_TOKEN: FEATURE_OPTIONS } =
  new ConfigurableModuleBuilder<object>().build();

/** Checks the root's or a feature's options by name. */
export const listed = (circuits: unknown, place: string, by: Declared['by']): Listed[] =>
  Object.entries(parse(anyObject, circuits, place, 'circuits')).map(([name, options = {}]) => ({
    name: parse(nameSchema, name, place, 'name'),
    options: parse(circuitSchema, options, placeOf(name) + (by === 'root' ? '' : ` in ${place}`)),
    place,
    by,
  }));

/** What `forFeature` was given, which can be read before any provider is made. */
export const plainFeatures = (modules: ModulesContainer): Listed[] =>
  [...modules.values()].flatMap(({ providers }) => {
    const options = providers.get(FEATURE_OPTIONS);
    return options && !options.metatype ? listedByFeature(options.instance, modules) : [];
  });

/** For the features that are asynchronous or loaded lazily. Declaring one twice changes nothing. */
export function declareFeature(catalog: Catalog, given: unknown, modules: ModulesContainer): void {
  for (const circuit of listedByFeature(given, modules)) catalog.declare(circuit.name, [circuit]);
}

function listedByFeature(given: unknown, modules: ModulesContainer): Listed[] {
  const importer = [...modules.values()].find(({ imports }) =>
    [...imports].some(({ providers }) => {
      const options = providers.get(FEATURE_OPTIONS);
      return options !== undefined && options.instance === given;
    }),
  );
  return listed(given ?? {}, `the feature ${importer?.name ?? 'loaded lazily'}`, 'feature');
}
