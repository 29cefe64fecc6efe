import { type Meter, metrics, type ObservableCallback } from '@opentelemetry/api';
import type { Catalog } from '../circuits/catalog.js';
import { DURATION, OBSERVED, type Observed } from '../metrics/description.js';

/** Reports the metrics to the global meter provider. Returns the functions that end that. */
export function measure(catalog: Catalog): (() => void)[] {
  const meter = metrics.getMeter('nestjs-circuit-breaker');
  return [...OBSERVED.map((metric) => observe(catalog, meter, metric)), time(catalog, meter)];
}

function observe(catalog: Catalog, meter: Meter, metric: Observed): () => void {
  const name = metric.path.join('.');
  const options = { description: metric.help, unit: metric.unit };
  const instrument =
    metric.kind === 'counter'
      ? meter.createObservableCounter(name, options)
      : meter.createObservableGauge(name, options);
  const report: ObservableCallback = (result) => {
    for (const [value, labels] of metric.read(catalog)) result.observe(value, labels);
  };
  instrument.addCallback(report);

  return () => {
    instrument.removeCallback(report);
    // The SDK is shut down after the app, and its last collection must still find the counts.
    const last = metric.kind === 'counter' ? metric.read(catalog).filter(([count]) => count) : [];
    const reportLast: ObservableCallback = (result) => {
      instrument.removeCallback(reportLast);
      for (const [value, labels] of last) result.observe(value, labels);
    };
    if (last.length > 0) instrument.addCallback(reportLast);
  };
}

function time(catalog: Catalog, meter: Meter): () => void {
  const histogram = meter.createHistogram(DURATION.path.join('.'), {
    description: DURATION.help,
    unit: DURATION.unit,
    advice: { explicitBucketBoundaries: DURATION.buckets },
  });
  return catalog.observeDurations((circuit, outcome, durationMs) =>
    histogram.record(durationMs / 1000, { circuit, outcome }),
  );
}
