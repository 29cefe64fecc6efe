import { Inject, Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { type ApplicationConfig, DiscoveryService } from '@nestjs/core';
import { moduleSchema } from '../options/schema.js';
import { resolveSettings } from '../options/settings.js';
import { isObject, parse } from '../options/values.js';
import { Catalog } from '../circuits/catalog.js';
import type { CircuitStore } from '../circuits/store.js';
import { CircuitBreakerInterceptor } from './circuit-breaker.interceptor.js';
import type { CircuitErrorFilter } from './circuit-error.filter.js';
import { AppLog } from './app-log.js';
import { BINDINGS, Bindings } from './bindings.js';
import { EventLog } from './logging.js';

const PLACE = 'CircuitBreakerModule';

type Wrapper = ReturnType<DiscoveryService['getProviders']>[number];

const wrappersOf = (discovery: DiscoveryService): Wrapper[] => [
  ...discovery.getProviders(),
  ...discovery.getControllers(),
];

/** Creates every circuit that can be known before any constructor asks for one. */
export function createCatalog(
  given: unknown,
  bindings: Bindings,
  discovery: DiscoveryService,
  config: ApplicationConfig,
  filter: CircuitErrorFilter,
): Catalog {
  const { defaults, circuits, store, interceptor, logs } = parse(moduleSchema, given ?? {}, PLACE);
  if (discovery.getProviders().filter(({ token }) => token === Catalog).length > 1) {
    throw new Error(`${PLACE} is registered twice. It is global, so import it once.`);
  }
  const log = new AppLog(logs);
  const catalog = new Catalog(defaults, store as CircuitStore, log);
  new EventLog(catalog, log).listen();

  const configured = Object.entries(circuits).map(
    ([name, options = {}]) => [name, catalog.check(name, options, PLACE)] as const,
  );
  const prototypes = wrappersOf(discovery)
    .map(({ metatype }) => metatype?.prototype as unknown)
    .filter(isObject);
  bindings.catalog = catalog;
  bindings.declare(prototypes, new Map(configured));
  // With no circuit yet, nothing else would find defaults that contradict each other.
  if (catalog.circuits.size === 0) resolveSettings(defaults, `${PLACE}, in defaults`);
  // APP_INTERCEPTOR could not be left out by an option that arrives asynchronously.
  if (interceptor === 'filter') config.addGlobalFilter(filter);
  else if (interceptor) config.addGlobalInterceptor(new CircuitBreakerInterceptor());
  return catalog;
}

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
      const prototype: unknown = isObject(instance) && Object.getPrototypeOf(instance);
      if (isObject(prototype) && BINDINGS in prototype) this.bindings.bind(instance as object);
    }
    this.hintAtTimeouts();
    await this.catalog.store?.start();
  }

  onApplicationShutdown(): Promise<void> {
    return this.catalog.close();
  }

  private hintAtTimeouts(): void {
    const all = [...this.bindings.known.values()];
    const lacking = [...this.catalog.circuits.values()].filter((circuit) => {
      const uses = all.filter((binding) => binding.circuit === circuit);
      const covered =
        uses.length > 0 && uses.every((use) => use.checked.plan.timeout !== undefined);
      return circuit.settings.timeout === undefined && !covered;
    });
    if (lacking.length === 0) return;
    const names = lacking.map(({ name }) => JSON.stringify(name)).join(', ');
    this.catalog.log.log(
      `No timeout is set for ${names}, so a hang is never counted. Set one, or timeout: false.`,
    );
  }
}
