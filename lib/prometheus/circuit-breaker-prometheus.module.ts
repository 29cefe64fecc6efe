import { type DynamicModule, Module, type OnApplicationShutdown } from '@nestjs/common';
import {
  Counter,
  Gauge,
  Histogram,
  type Metric,
  register as defaultRegistry,
  type Registry,
  type RegistryContentType,
} from 'prom-client';
import * as v from 'valibot';
import {
  type Description,
  DURATION,
  finalCounts,
  OBSERVED,
  type Observed,
  type Sample,
} from '../metrics/description.js';
import { fields, isRecord, parse } from '../options/values.js';
import type { Catalog } from '../circuits/catalog.js';
import { withCatalog } from '../nest/with-catalog.js';

const PLACE = 'CircuitBreakerPrometheusModule';

/** The options of `CircuitBreakerPrometheusModule`. */
export interface CircuitBreakerPrometheusOptions {
  /**
   * Where the metrics go. Each app in a process needs its own.
   * @defaultValue prom-client's global `register`
   */
  registry?: Registry<RegistryContentType>;
}

const optionsSchema = fields({
  registry: v.optional(
    v.custom<Registry>(
      (input) => isRecord(input) && typeof input.registerMetric === 'function',
      'a prom-client Registry',
    ),
  ),
});

const settingsOf = (
  { path, help, labels }: Description,
  suffix: string,
): { name: string; help: string; labelNames: readonly string[]; registers: [] } => ({
  name: path.join('_') + suffix,
  help,
  labelNames: labels,
  registers: [],
});

/** By the name that a registry knows each by. An OpenMetrics scrape changes a counter's own. */
type Metrics = Map<string, Metric>;

// The name is not in prom-client's types.
const byName = (metrics: Metric[]): Metrics =>
  new Map(metrics.map((metric) => [Reflect.get(metric, 'name') as string, metric]));

/** The metrics that a closed app has left in each registry. The next app to start removes them. */
const leftBehind = new WeakMap<Registry, Metrics>();

function remove(metrics: Metrics, registry: Registry): void {
  for (const [name, metric] of metrics) {
    if (registry.getSingleMetric(name) === metric) registry.removeSingleMetric(name);
  }
}

function collected(metric: Observed, read: () => Sample[]): Counter | Gauge {
  function collect(this: Counter | Gauge): void {
    this.reset();
    for (const [value, labels] of read()) this.inc(labels, value);
  }
  // A cluster sums its workers' gauges, which would hide the one that has lost the store.
  const aggregator = metric.path.at(-1) === 'up' ? 'min' : 'sum';
  return metric.kind === 'counter'
    ? new Counter({ ...settingsOf(metric, '_total'), collect })
    : new Gauge({ ...settingsOf(metric, ''), aggregator, collect });
}

function publish(catalog: Catalog, registry: Registry): OnApplicationShutdown {
  const left = leftBehind.get(registry);
  if (left) remove(left, registry);
  const durations = new Histogram({
    ...settingsOf(DURATION, '_seconds'),
    buckets: DURATION.buckets,
  });
  // A metric without labels always shows a value, so one with nothing to say is left out.
  const observed = OBSERVED.filter((metric) => metric.labels[0] ?? metric.read(catalog)[0]).map(
    (metric) => collected(metric, () => metric.read(catalog)),
  );
  const metrics = byName([...observed, durations]);
  const taken = [...metrics.keys()].find((name) => registry.getSingleMetric(name));
  if (taken) {
    throw new Error(
      `${PLACE}: the registry already has ${taken}. ` +
        'Give each app its own registry, or close the other app first.',
    );
  }

  for (const metric of metrics.values()) registry.registerMetric(metric);
  const stopObserving = catalog.observeDurations((circuit, outcome, durationMs) =>
    durations.observe({ circuit, outcome }, durationMs / 1000),
  );
  let closed = false;
  return {
    onApplicationShutdown() {
      // A second close must not touch the metrics of an app that has started since.
      if (closed) return;
      closed = true;
      stopObserving();
      remove(metrics, registry);
      // The app's last push may come after this, and must still find the counts.
      const counts = finalCounts(catalog).map(([metric, samples]) =>
        collected(metric, () => samples),
      );
      const kept = byName([...counts, durations]);
      for (const metric of kept.values()) registry.registerMetric(metric);
      leftBehind.set(registry, kept);
    },
  };
}

/** Adds the circuits' metrics to a prom-client registry, which the app then serves. */
@Module({})
export class CircuitBreakerPrometheusModule {
  static register(options: CircuitBreakerPrometheusOptions = {}): DynamicModule {
    const { registry = defaultRegistry } = parse(optionsSchema, options, PLACE);
    const provider = withCatalog(PLACE, Symbol(PLACE), (catalog) => publish(catalog, registry));
    return { module: CircuitBreakerPrometheusModule, providers: [provider] };
  }
}
