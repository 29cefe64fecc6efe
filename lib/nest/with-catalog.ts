import type { FactoryProvider } from '@nestjs/common';
import { Catalog } from '../circuits/catalog.js';

/** A provider in an add-on module, which names what is missing without `forRoot`. */
export const withCatalog = <Provided>(
  place: string,
  provide: FactoryProvider['provide'],
  create: (catalog: Catalog, ...injected: any[]) => Provided,
  inject: FactoryProvider['inject'] = [],
): FactoryProvider<Provided> => ({
  provide,
  inject: [{ token: Catalog, optional: true }, ...inject],
  useFactory(catalog: unknown, ...injected: unknown[]) {
    if (catalog instanceof Catalog) return create(catalog, ...injected);
    throw new Error(
      `${place} needs CircuitBreakerModule.forRoot() or forRootAsync(). Import one in the root module.`,
    );
  },
});
