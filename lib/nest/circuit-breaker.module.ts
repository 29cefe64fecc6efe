import {
  ConfigurableModuleBuilder,
  type DynamicModule,
  Module,
  type ConfigurableModuleAsyncOptions,
} from '@nestjs/common';
import { ApplicationConfig, DiscoveryModule, DiscoveryService } from '@nestjs/core';
import type { CircuitOptions, Flag } from '../options/options.js';
import { Catalog } from '../circuits/catalog.js';
import type { CircuitStore } from '../circuits/store.js';
import { CircuitBreakerHealthIndicator } from './circuit-breaker.health.js';
import { CircuitBreakerRegistry } from './circuit-breaker.registry.js';
import { CircuitErrorFilter } from './circuit-error.filter.js';
import { createCatalog, Lifecycle } from './lifecycle.js';
import { Bindings } from './bindings.js';

/** The options of `CircuitBreakerModule`. A bad one fails the boot. */
export interface CircuitBreakerModuleOptions {
  /**
   * Options for every circuit.
   * @defaultValue those of each option
   */
  defaults?: CircuitOptions;
  /**
   * Options by circuit name. A circuit that a decorator names need not be listed.
   * @defaultValue none
   */
  circuits?: Record<string, CircuitOptions | undefined>;
  /**
   * Shares the circuits across a fleet.
   * @defaultValue none: each instance decides alone
   */
  store?: CircuitStore;
  /**
   * Whether `CircuitBreakerInterceptor` is registered globally. `'filter'` registers an exception
   * filter in its place, which costs nothing on a request that succeeds.
   * @defaultValue `true`
   */
  interceptor?: Flag;
  /**
   * `'text'` hands Nest's logger sentences, `'json'` hands it objects, and `false` nothing.
   * @defaultValue `'text'`
   */
  logs?: Flag;
}

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } =
  new ConfigurableModuleBuilder<CircuitBreakerModuleOptions>().build();

const assemble = (options: DynamicModule): DynamicModule => ({
  module: CircuitBreakerModule,
  global: true,
  imports: [DiscoveryModule, ...(options.imports ?? [])],
  providers: [
    ...(options.providers ?? []),
    Bindings,
    Lifecycle,
    CircuitErrorFilter,
    {
      provide: Catalog,
      useFactory: createCatalog,
      inject: [
        MODULE_OPTIONS_TOKEN,
        Bindings,
        DiscoveryService,
        ApplicationConfig,
        CircuitErrorFilter,
      ],
    },
    {
      provide: CircuitBreakerRegistry,
      useFactory: (catalog: Catalog, bindings: Bindings) =>
        new CircuitBreakerRegistry(catalog, bindings),
      inject: [Catalog, Bindings],
    },
    {
      provide: CircuitBreakerHealthIndicator,
      useFactory: (catalog: Catalog) => new CircuitBreakerHealthIndicator(catalog),
      inject: [Catalog],
    },
  ],
  exports: [Bindings, Catalog, CircuitBreakerRegistry, CircuitBreakerHealthIndicator],
});

/** Import it once, in the root module. It is global. */
@Module({})
export class CircuitBreakerModule {
  static forRoot(options: CircuitBreakerModuleOptions = {}): DynamicModule {
    return assemble(ConfigurableModuleClass.register(options));
  }

  /** Takes `useFactory`, or `useClass` or `useExisting` with a `create()` method. */
  static forRootAsync(
    options: ConfigurableModuleAsyncOptions<CircuitBreakerModuleOptions>,
  ): DynamicModule {
    return assemble(ConfigurableModuleClass.registerAsync(options));
  }
}
