import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import * as cockatiel from 'cockatiel';
import { CircuitBreakerOpenTelemetryModule } from 'nestjs-circuit-breaker/opentelemetry';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import Opossum from 'opossum';
import { type Case, execute, fallback, items, observable, ours, work } from './ours.js';
import {
  cockatielBreaker,
  cockatielFallback,
  cockatielTimeout,
  cockatielWith,
  opossum,
} from './peers.js';

class UnreadMetrics extends MetricReader {
  protected async onForceFlush(): Promise<void> {}
  protected async onShutdown(): Promise<void> {}
}

const keyed = (keys: number): Case => {
  return () => {
    const names = Array.from({ length: keys }, (_, i) => `tenant-${i}`);
    return ours({ maxKeys: keys, key: (n: number) => names[n % keys] });
  };
};

/** A failure now and then, so that the window really keeps its marks. */
const windowed = (size: number): Case => {
  const classifyResult = (n: number): 'failure' | 'success' => (n % 1000 ? 'success' : 'failure');
  return () => ours({ slidingWindow: { type: 'count', size }, classifyResult });
};

export const TIMED: Record<string, Case> = {
  bare: async () => work,

  'closed: ours': () => ours({}),
  'closed: opossum': opossum(false),
  'closed: cockatiel': cockatielWith((breaker) => breaker),

  'closed, with a timeout: ours': () => ours({ timeout: 1000 }),
  'closed, with a timeout: opossum': opossum(1000),
  'closed, with a timeout: cockatiel': cockatielWith((b) => cockatiel.wrap(b, cockatielTimeout)),

  'refused: ours': () => ours({}, { open: true }),
  'refused: opossum': opossum(false, true),
  'refused: cockatiel': cockatielWith((breaker) => breaker, true),

  'refused, with a fallback: ours': () => ours({ fallback }, { open: true }),
  'refused, with a fallback: opossum': opossum(false, true, true),
  'refused, with a fallback: cockatiel': cockatielWith(
    (b) => cockatiel.wrap(cockatielFallback, b),
    true,
  ),

  'closed: last release': () => ours({}, { released: true }),
  'retry and fallback': () => ours({ retry: true, fallback }),
  'retry and fallback: last release': () => ours({ retry: true, fallback }, { released: true }),
  adaptive: () => ours({ adaptive: true }),
  'adaptive, with a timeout': () => ours({ adaptive: true, timeout: 1000 }),
  'adaptive, with a timeout: last release': () =>
    ours({ adaptive: true, timeout: 1000 }, { released: true }),

  execute: execute({}, () => undefined),
  'execute, with fresh options that add nothing': execute({}, () => ({
    timeout: false,
    retry: false,
  })),
  'execute, with a fresh fallback': execute({}, () => ({ fallback: () => 0 })),
  'execute, under a timeout': execute({ timeout: 1000 }, () => undefined),
  'execute, with a fresh timeout and retry': execute({}, () => ({
    timeout: '1s',
    retry: { attempts: 2 },
  })),

  "a stream's item": items('a circuit'),
  "a generator's item": items('a generator'),
  "a generator's item, in an app that has used a timeout": items('a generator', true),

  'an Observable, through firstValueFrom': observable,
  'timeout, retry, bulkhead, fallback and key': () =>
    ours({ timeout: 1000, retry: true, bulkhead: { maxConcurrent: 10 }, fallback, key: () => 'a' }),
  'with Prometheus': () => ours({}, { imports: [CircuitBreakerPrometheusModule.register()] }),
  'with OpenTelemetry': () => {
    metrics.setGlobalMeterProvider(new MeterProvider({ readers: [new UnreadMetrics()] }));
    return ours({}, { imports: [CircuitBreakerOpenTelemetryModule.register()] });
  },
  'a window of 100': windowed(100),
  'a window of 100,000': windowed(100_000),
  '10 keys, in turn': keyed(10),
  '1,000 keys, in turn': keyed(1000),
  '100,000 keys, in turn': keyed(100_000),
};

function mapOf<Breaker>(make: () => Breaker, call: (breaker: Breaker) => Promise<unknown>): Case {
  const breakers = new Map<string, Breaker>();
  return async () => (n) => call(breakers.set(`tenant-${n}`, make()).get(`tenant-${n}`)!);
}

const manyKeys = { maxKeys: 1_000_000, key: (n: number) => `tenant-${n}` };

/** Each call makes a new keyed circuit, or reads an item. */
export const WEIGHED: Record<string, Case> = {
  'memory per keyed circuit: ours': () => ours(manyKeys),
  'memory per keyed circuit: opossum': mapOf(
    () => new Opossum(work),
    (breaker) => breaker.fire(0),
  ),
  'memory per keyed circuit: cockatiel': mapOf(cockatielBreaker, (b) => b.execute(() => work(0))),
  "memory per stream's item": items('a circuit'),
  'memory per adaptive keyed circuit': () => ours({ ...manyKeys, adaptive: true, timeout: 1000 }),
  'memory per keyed circuit that has failed': () =>
    ours({ ...manyKeys, classifyResult: () => 'failure' }),
};
