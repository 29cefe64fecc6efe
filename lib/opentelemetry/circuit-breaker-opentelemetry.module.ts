import {
  type DynamicModule,
  Inject,
  Injectable,
  Module,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { type Meter, metrics, type ObservableCallback } from '@opentelemetry/api';
import { DURATION, OBSERVED, type Observed } from '../metrics/description.js';
import { Catalog } from '../circuits/catalog.js';

@Injectable()
class Instruments implements OnModuleInit, OnApplicationShutdown {
  private stops: (() => void)[] = [];

  constructor(@Inject(Catalog) private readonly catalog: Catalog) {}

  /** As late as can be: a meter taken before the SDK has started records nothing, for good. */
  onModuleInit(): void {
    const meter = metrics.getMeter('nestjs-circuit-breaker');
    this.stops = [...OBSERVED.map((metric) => this.observe(meter, metric)), this.time(meter)];
  }

  onApplicationShutdown(): void {
    for (const stop of this.stops) stop();
  }

  private observe(meter: Meter, metric: Observed): () => void {
    const name = metric.path.join('.');
    const options = { description: metric.help, unit: metric.unit };
    const instrument =
      metric.kind === 'counter'
        ? meter.createObservableCounter(name, options)
        : meter.createObservableGauge(name, options);
    const callback: ObservableCallback = (result) => {
      for (const [value, labels] of metric.read(this.catalog)) result.observe(value, labels);
    };
    instrument.addCallback(callback);
    return () => instrument.removeCallback(callback);
  }

  private time(meter: Meter): () => void {
    const histogram = meter.createHistogram(DURATION.path.join('.'), {
      description: DURATION.help,
      unit: DURATION.unit,
      advice: { explicitBucketBoundaries: DURATION.buckets },
    });
    return this.catalog.observeDurations((circuit, outcome, durationMs) =>
      histogram.record(durationMs / 1000, { circuit, outcome }),
    );
  }
}

/** Reports the circuits' metrics to the global meter provider. Start the SDK before the app. */
@Module({})
export class CircuitBreakerOpenTelemetryModule {
  static register(): DynamicModule {
    return { module: CircuitBreakerOpenTelemetryModule, providers: [Instruments] };
  }
}
