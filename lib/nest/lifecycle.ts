import { Inject, Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { DiscoveryService, type ModulesContainer } from '@nestjs/core';
import type * as v from 'valibot';
import type { moduleSchema } from '../settings/schema.js';
import { resolveSettings } from '../settings/settings.js';
import { isRecord } from '../options/values.js';
import { Catalog } from '../circuits/catalog.js';
import type { CircuitStore } from '../circuits/store.js';
import { AppLog } from './app-log.js';
import { BINDINGS, Bindings } from './bindings.js';
import { hintAtBoot } from './boot-hints.js';
import { listed, plainFeatures } from './features.js';
import { EventLog } from './logging.js';

/** How errors name the root module. */
export const PLACE = 'CircuitBreakerModule';

export type RootSettings = v.InferOutput<typeof moduleSchema>;

type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];

const wrappersOf = (discovery: DiscoveryService): Wrapper[] => [
  ...discovery.getProviders(),
  ...discovery.getControllers(),
];

/** Creates every circuit that can be known before any constructor asks for one. */
export function createCatalog(
  { enabled, defaults, circuits, store, logs, allowFaults }: RootSettings,
  bindings: Bindings,
  discovery: DiscoveryService,
  modules: ModulesContainer,
  written?: { defaults?: unknown },
): Catalog {
  if (discovery.getProviders().filter(({ token }) => token === Catalog).length > 1) {
    throw new Error(
      `${PLACE} is registered twice. It is global, so import forRoot() once, and forFeature() elsewhere.`,
    );
  }
  const log = new AppLog(logs);
  const catalog = new Catalog(defaults, enabled ? (store as CircuitStore) : undefined, log);
  catalog.enabled = enabled;
  catalog.allowFaults = allowFaults;
  catalog.warnOfSeconds(`The defaults of ${PLACE}`, written?.defaults);
  new EventLog(catalog, log).listen();

  const prototypes = wrappersOf(discovery)
    .map(({ metatype }) => metatype?.prototype as unknown)
    .filter(isRecord);
  bindings.catalog = catalog;
  bindings.declare(prototypes, [...listed(circuits, PLACE, 'root'), ...plainFeatures(modules)]);
  // With no circuit yet, nothing else would find defaults that contradict each other.
  if (catalog.circuits.size === 0) resolveSettings(defaults, `${PLACE}, in defaults`);
  return catalog;
}

/** Finishes the boot once every provider exists, and closes the circuits with the app. */
@Injectable()
export class Lifecycle implements OnModuleInit, OnApplicationShutdown {
  constructor(
    @Inject(Catalog) private readonly catalog: Catalog,
    @Inject(Bindings) private readonly bindings: Bindings,
    @Inject(DiscoveryService) private readonly discovery: DiscoveryService,
  ) {}

  async onModuleInit(): Promise<void> {
    // Nest injects nothing into what a factory or `useValue` provides.
    for (const { instance } of wrappersOf(this.discovery)) {
      const prototype: unknown = isRecord(instance) && Object.getPrototypeOf(instance);
      if (isRecord(prototype) && BINDINGS in prototype) this.bindings.bind(instance as object);
    }
    if (!this.catalog.enabled) {
      return this.catalog.log.warn(`${PLACE} has enabled: false, so no call is protected.`);
    }
    const decorators = [...this.bindings.known.values()].map(({ checked }) => checked);
    const used = [...this.catalog.circuits.values()].map((circuit) => ({
      circuit,
      uses: decorators.filter(({ name }) => name === circuit.name),
    }));
    hintAtBoot(used, this.catalog.log);
    this.catalog.runtime.lag.start();
    await this.catalog.store?.start();
  }

  onApplicationShutdown(): Promise<void> {
    return this.catalog.close();
  }
}
