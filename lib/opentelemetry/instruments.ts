import { type Meter, metrics, type ObservableCallback } from '@opentelemetry/api';
import type { Catalog } from '../circuits/catalog.js';
import {
  DURATION,
  finalCounts,
  OBSERVED,
  type Observed,
  type Sample,
} from '../metrics/description.js';

type Stop = () => void;

/** The reports of the app that closed last. The next app to start or close ends them. */
const lastCounts = new WeakMap<Meter, Stop[]>();

/** Reports the metrics to the global meter provider. Returns a function for the app's end. */
export function measure(catalog: Catalog): Stop {
  const meter = metrics.getMeter('nestjs-circuit-breaker');
  replaceLastCounts(meter, []);
  const stops = OBSERVED.map((metric) => {
    const read = (): Sample[] => metric.read(catalog);
    return observe(meter, metric, metric.kind === 'gauge' ? withZeros(read) : read);
  });
  stops.push(time(meter, catalog));

  return () => {
    for (const stop of stops) stop();
    // The SDK is shut down after the app, and each of its readers must still find the counts.
    const reports = finalCounts(catalog).map(([metric, samples]) =>
      observe(meter, metric, () => samples),
    );
    replaceLastCounts(meter, reports);
  };
}

/** An SDK goes on exporting a gauge's last value, so a series that has gone is reported as 0. */
function withZeros(read: () => Sample[]): () => Sample[] {
  const zeros = new Map<string, Sample>();
  return () => {
    const samples = new Map(read().map((sample) => [JSON.stringify(sample[1]), sample]));
    for (const [series, [, labels]] of samples) zeros.set(series, [0, labels]);
    return [...new Map([...zeros, ...samples]).values()];
  };
}

function replaceLastCounts(meter: Meter, reports: Stop[]): void {
  for (const stop of lastCounts.get(meter) ?? []) stop();
  lastCounts.set(meter, reports);
}

function observe(meter: Meter, metric: Observed, read: () => Sample[]): Stop {
  const name = metric.path.join('.');
  const options = { description: metric.help, unit: metric.unit };
  const instrument =
    metric.kind === 'counter'
      ? meter.createObservableCounter(name, options)
      : meter.createObservableGauge(name, options);
  const report: ObservableCallback = (result) => {
    for (const [value, labels] of read()) result.observe(value, labels);
  };
  instrument.addCallback(report);
  return () => instrument.removeCallback(report);
}

function time(meter: Meter, catalog: Catalog): Stop {
  const histogram = meter.createHistogram(DURATION.path.join('.'), {
    description: DURATION.help,
    unit: DURATION.unit,
    advice: { explicitBucketBoundaries: DURATION.buckets },
  });
  return catalog.observeDurations((circuit, outcome, durationMs) =>
    histogram.record(durationMs / 1000, { circuit, outcome }),
  );
}
