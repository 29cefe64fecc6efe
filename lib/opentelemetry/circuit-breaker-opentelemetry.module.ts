import {
  type DynamicModule,
  Module,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import type { Catalog } from '../circuits/catalog.js';
import { withCatalog } from '../nest/with-catalog.js';
import { measure } from './instruments.js';
import { markSpans } from './span-events.js';

const PLACE = 'CircuitBreakerOpenTelemetryModule';

function report(catalog: Catalog): OnModuleInit & OnApplicationShutdown {
  const stops = markSpans(catalog.bus);
  return {
    // As late as can be: a meter taken before the SDK has started records nothing, for good.
    onModuleInit: () => stops.push(measure(catalog)),
    onApplicationShutdown() {
      for (const stop of stops.splice(0)) stop();
    },
  };
}

/**
 * Reports the circuits' metrics to the global meter provider, and what happens to a call to its
 * caller's active span. Start the SDK before the app.
 */
@Module({})
export class CircuitBreakerOpenTelemetryModule {
  static register(): DynamicModule {
    const providers = [withCatalog(PLACE, PLACE, report)];
    return { module: CircuitBreakerOpenTelemetryModule, providers };
  }
}
