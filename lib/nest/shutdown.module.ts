import {
  Inject,
  Module,
  type OnApplicationShutdown,
  type OnModuleDestroy,
  type Type,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Catalog } from '../circuits/catalog.js';

/** Nest runs each shutdown hook in the order of the modules' distance from the root. */
function setDistance(modules: ModulesContainer, type: Type, distance: number): void {
  for (const module of modules.values()) {
    if (module.metatype === type) module.distance = distance;
  }
}

/** Ends the remaining waits after every other hook, even the global one that closes BullMQ's workers. */
@Module({})
class ShutdownEndModule implements OnApplicationShutdown {
  constructor(
    @Inject(Catalog) private readonly catalog: Catalog,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    setDistance(modules, ShutdownEndModule, Infinity);
  }

  onApplicationShutdown(): void {
    this.catalog.runtime.shutdown.finish();
  }
}

/** Ends long waits before any other module is destroyed, since a worker's hook waits for its jobs. */
@Module({ imports: [ShutdownEndModule] })
export class ShutdownModule implements OnModuleDestroy {
  constructor(
    @Inject(Catalog) private readonly catalog: Catalog,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    setDistance(modules, ShutdownModule, -1);
  }

  onModuleDestroy(): void {
    this.catalog.runtime.shutdown.begin();
  }
}
