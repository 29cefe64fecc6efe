import { type ConfigurableModuleAsyncOptions, type DynamicModule, Module } from '@nestjs/common';
import type { CircuitOptions, Flag } from '../options/options.js';
import type { CircuitStore } from '../circuits/store.js';
import { FeatureModule } from './features.js';
import { feature, root, RootModule } from './wiring.js';

/** The options of `CircuitBreakerModule`. A bad one fails the boot. */
export interface CircuitBreakerModuleOptions {
  /**
   * `false` is for end-to-end tests. Every protected call then runs once and straight through, with
   * no timeout, retry, limit or fallback. Nothing is counted, and the store is not contacted.
   * @defaultValue `true`
   */
  enabled?: Flag;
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
  /**
   * Whether `circuit.inject()` may be used.
   * @defaultValue `false`
   */
  allowFaults?: Flag;
}

/** Import `forRoot` once, in the root module. It is global. */
@Module({})
export class CircuitBreakerModule {
  static forRoot(options: CircuitBreakerModuleOptions = {}): DynamicModule {
    return { module: CircuitBreakerModule, ...root(RootModule.register(options)) };
  }

  /** Takes `useFactory`, or `useClass` or `useExisting` with a `create()` method. */
  static forRootAsync(
    options: ConfigurableModuleAsyncOptions<CircuitBreakerModuleOptions>,
  ): DynamicModule {
    return { module: CircuitBreakerModule, ...root(RootModule.registerAsync(options)) };
  }

  /** A feature module's options by circuit name. They win over `defaults`, and the root's `circuits` over them. */
  static forFeature(circuits: Record<string, CircuitOptions | undefined>): DynamicModule {
    return { module: CircuitBreakerModule, ...feature(FeatureModule.register(circuits)) };
  }

  /** Takes what `forRootAsync` does. */
  static forFeatureAsync(
    options: ConfigurableModuleAsyncOptions<Record<string, CircuitOptions | undefined>>,
  ): DynamicModule {
    return { module: CircuitBreakerModule, ...feature(FeatureModule.registerAsync(options)) };
  }
}
