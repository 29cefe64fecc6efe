import { Inject, Module, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Catalog } from '../circuits/catalog.js';

/** Ends every wait before any other module is destroyed, since a worker's waits for its jobs. */
@Module({})
export class ShutdownModule implements OnModuleDestroy {
  constructor(
    @Inject(Catalog) private readonly catalog: Catalog,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    // Nest destroys modules by their distance from the root, and global ones last.
    for (const module of modules.values()) {
      if (module.metatype === ShutdownModule) module.distance = -1;
    }
  }

  onModuleDestroy(): void {
    this.catalog.runtime.beginShutdown();
  }
}
