import { ConfigurableModuleBuilder, type DynamicModule } from '@nestjs/common';
import { DiscoveryModule, DiscoveryService, ModulesContainer } from '@nestjs/core';
import { moduleSchema } from '../settings/schema.js';
import { parse } from '../options/values.js';
import { Catalog } from '../circuits/catalog.js';
import { AppLog } from './app-log.js';
import { Bindings } from './bindings.js';
import { CircuitBreakerHealthIndicator } from './circuit-breaker.health.js';
import { CircuitBreakerRegistry } from './circuit-breaker.registry.js';
import { CircuitErrorFilter } from './circuit-error.filter.js';
import { ErrorTranslation } from './error-translation.js';
import { declareFeature, FEATURE_OPTIONS } from './features.js';
import { createCatalog, Lifecycle } from './lifecycle.js';
import { PLACE, ROOT_SETTINGS, type RootSettings } from './root-settings.js';
import { ShutdownModule } from './shutdown.module.js';
import { loadTerminus } from './terminus.js';
import { withCatalog } from './with-catalog.js';

export const { ConfigurableModuleClass: RootModule, MODULE_OPTIONS_TOKEN } =
  new ConfigurableModuleBuilder<object>().build();

type Wiring = Omit<DynamicModule, 'module'>;

/** The registry by another name, under which a feature can reach it while exporting its own. */
const ROOT_REGISTRY = Symbol('CircuitBreaker registry');

export const root = (options: DynamicModule): Wiring => ({
  global: true,
  imports: [DiscoveryModule, ShutdownModule, ...(options.imports ?? [])],
  providers: [
    ...(options.providers ?? []),
    Bindings,
    Lifecycle,
    CircuitErrorFilter,
    ErrorTranslation,
    {
      provide: ROOT_SETTINGS,
      useFactory: (given: unknown) => parse(moduleSchema, given ?? {}, PLACE),
      inject: [MODULE_OPTIONS_TOKEN],
    },
    {
      provide: AppLog,
      useFactory: ({ logs }: RootSettings) => new AppLog(logs),
      inject: [ROOT_SETTINGS],
    },
    {
      provide: Catalog,
      useFactory: createCatalog,
      inject: [ROOT_SETTINGS, AppLog, Bindings, DiscoveryService, ModulesContainer],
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

/** It exports the registry anew, so that the importer's constructors wait for its circuits. */
export const feature = (options: DynamicModule): Wiring => ({
  imports: options.imports ?? [],
  providers: [
    ...(options.providers ?? []),
    {
      provide: CircuitBreakerRegistry,
      ...withCatalog(
        `${PLACE}.forFeature()`,
        async (
          catalog,
          given: unknown,
          modules: ModulesContainer,
          registry: CircuitBreakerRegistry,
        ) => {
          await declareFeature(catalog, given, modules);
          return registry;
        },
        [FEATURE_OPTIONS, ModulesContainer, { token: ROOT_REGISTRY, optional: true }],
      ),
    },
  ],
  exports: [CircuitBreakerRegistry],
});
