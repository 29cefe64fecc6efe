import type { FactoryProvider } from '@nestjs/common';
import { Catalog } from '../circuits/catalog.js';

/** The factory of a provider in an add-on module, which names what is missing without `forRoot`. */
export const withCatalog = <Provided>(
  place: string,
  create: (catalog: Catalog, ...injected: any[]) => Provided,
  inject: FactoryProvider['inject'] = [],
): Pick<FactoryProvider<Provided>, 'inject' | 'useFactory'> => ({
  inject: [{ token: Catalog, optional: true }, ...inject],
  useFactory(catalog: unknown, ...injected: unknown[]) {
    if (catalog instanceof Catalog) return create(catalog, ...injected);
    throw new Error(
      `${place} needs CircuitBreakerModule.forRoot() or forRootAsync(). Import one in the root module.`,
    );
  },
});
