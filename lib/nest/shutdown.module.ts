// A shutdown begins before any other module is destroyed, since a worker's hook waits for its jobs,
// and ends after the last hook, even the global one that closes BullMQ's workers. So a module
// stands at each end of Nest's order. Nest 10 goes through that order the other way than later
// versions do, so the two are alike, and it is whichever comes last that ends the shutdown.
import { Inject, Module, type OnApplicationShutdown, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Catalog } from '../circuits/catalog.js';
import { rankForHooks } from './internals.js';

/** The apps that have reached `onApplicationShutdown` at one end. */
const inLastHook = new WeakSet<Catalog>();

abstract class EndOfOrder implements OnModuleDestroy, OnApplicationShutdown {
  constructor(@Inject(Catalog) private readonly catalog: Catalog) {}

  onModuleDestroy(): void {
    this.catalog.runtime.shutdown.begin();
  }

  onApplicationShutdown(): void {
    if (inLastHook.has(this.catalog)) this.catalog.runtime.shutdown.finish();
    inLastHook.add(this.catalog);
  }
}

@Module({})
class LowestModule extends EndOfOrder {}

@Module({})
class HighestModule extends EndOfOrder {}

@Module({ imports: [LowestModule, HighestModule] })
export class ShutdownModule {
  constructor(@Inject(ModulesContainer) modules: ModulesContainer) {
    rankForHooks(modules, LowestModule, -Infinity);
    rankForHooks(modules, HighestModule, Infinity);
  }
}
