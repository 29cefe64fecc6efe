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

class Telemetry implements OnModuleInit, OnApplicationShutdown {
  private readonly stops: (() => void)[];

  constructor(private readonly catalog: Catalog) {
    this.stops = markSpans(catalog.bus);
  }

  /** As late as can be: a meter taken before the SDK has started records nothing, for good. */
  onModuleInit(): void {
    this.stops.push(measure(this.catalog));
  }

  onApplicationShutdown(): void {
    for (const stop of this.stops.splice(0)) stop();
  }
}

/**
 * Reports the circuits' metrics to the global meter provider, and what happens to a call to its
 * caller's active span. Start the SDK before the app.
 */
@Module({})
export class CircuitBreakerOpenTelemetryModule {
  static register(): DynamicModule {
    const factory = withCatalog(
      'CircuitBreakerOpenTelemetryModule',
      (catalog) => new Telemetry(catalog),
    );
    return {
      module: CircuitBreakerOpenTelemetryModule,
      providers: [{ provide: Telemetry, ...factory }],
    };
  }
}
