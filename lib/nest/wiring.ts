import { ConfigurableModuleBuilder, type DynamicModule } from '@nestjs/common';
import {
  ApplicationConfig,
  DiscoveryModule,
  DiscoveryService,
  ModulesContainer,
} from '@nestjs/core';
import { moduleSchema } from '../settings/schema.js';
import { parse } from '../options/values.js';
import { Catalog } from '../circuits/catalog.js';
import { Bindings } from './bindings.js';
import { CircuitBreakerHealthIndicator } from './circuit-breaker.health.js';
import { CircuitBreakerInterceptor } from './circuit-breaker.interceptor.js';
import { CircuitBreakerRegistry } from './circuit-breaker.registry.js';
import { CircuitErrorFilter } from './circuit-error.filter.js';
import { declareFeature, FEATURE_OPTIONS } from './features.js';
import { createCatalog, Lifecycle, PLACE, type RootSettings } from './lifecycle.js';
import { ShutdownModule } from './shutdown.module.js';
import { loadTerminus } from './terminus.js';
import { withCatalog } from './with-catalog.js';

export const { ConfigurableModuleClass: RootModule, MODULE_OPTIONS_TOKEN } =
  new ConfigurableModuleBuilder<object>().build();

type Wiring = Omit<DynamicModule, 'module'>;

/** The root module's options, once checked. */
const ROOT_SETTINGS = Symbol('CircuitBreaker settings');
/** The registry by another name, under which a feature can reach it while exporting its own. */
const ROOT_REGISTRY = Symbol('CircuitBreaker registry');

/**
 * Registers the global interceptor or filter, as the `interceptor` option says. `APP_INTERCEPTOR`
 * and `APP_FILTER` would not do, since `forRootAsync` learns the option after its providers are fixed.
 */
function translateErrors(
  { interceptor }: RootSettings,
  // Early releases of Nest 10 give none to an app without a server.
  config: ApplicationConfig | undefined,
  filter: CircuitErrorFilter,
): void {
  if (interceptor === 'filter') config?.addGlobalFilter(filter);
  else if (interceptor) config?.addGlobalInterceptor(new CircuitBreakerInterceptor());
}

export const root = (options: DynamicModule): Wiring => ({
  global: true,
  imports: [DiscoveryModule, ShutdownModule, ...(options.imports ?? [])],
  providers: [
    ...(options.providers ?? []),
    Bindings,
    Lifecycle,
    CircuitErrorFilter,
    {
      provide: Symbol('CircuitBreaker error translation'),
      useFactory: translateErrors,
      inject: [ROOT_SETTINGS, ApplicationConfig, CircuitErrorFilter],
    },
    {
      provide: ROOT_SETTINGS,
      useFactory: (given: unknown) => parse(moduleSchema, given ?? {}, PLACE),
      inject: [MODULE_OPTIONS_TOKEN],
    },
    {
      provide: Catalog,
      useFactory: createCatalog,
      inject: [ROOT_SETTINGS, Bindings, DiscoveryService, ModulesContainer, MODULE_OPTIONS_TOKEN],
    },
    CircuitBreakerRegistry,
    { provide: ROOT_REGISTRY, useExisting: CircuitBreakerRegistry },
    {
      provide: CircuitBreakerHealthIndicator,
      useFactory: async (catalog: Catalog) =>
        new CircuitBreakerHealthIndicator(catalog, await loadTerminus()),
      inject: [Catalog],
    },
  ],
  exports: [
    Bindings,
    Catalog,
    CircuitBreakerRegistry,
    ROOT_REGISTRY,
    CircuitBreakerHealthIndicator,
  ],
});

const registryOfFeature = (
  catalog: Catalog,
  given: unknown,
  modules: ModulesContainer,
  registry: unknown,
): Promise<unknown> => declareFeature(catalog, given, modules).then(() => registry);

/** It exports the registry anew, so that the importer's constructors wait for its circuits. */
export const feature = (options: DynamicModule): Wiring => ({
  imports: options.imports ?? [],
  providers: [
    ...(options.providers ?? []),
    withCatalog(`${PLACE}.forFeature()`, CircuitBreakerRegistry, registryOfFeature, [
      FEATURE_OPTIONS,
      ModulesContainer,
      { token: ROOT_REGISTRY, optional: true },
    ]),
  ],
  exports: [CircuitBreakerRegistry],
});
