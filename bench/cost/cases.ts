import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import * as cockatiel from 'cockatiel';
import type { CircuitBreakerOptions } from 'nestjs-circuit-breaker';
import { CircuitBreakerOpenTelemetryModule } from 'nestjs-circuit-breaker/opentelemetry';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import Opossum from 'opossum';
import { type Case, CLASSIC, execute, fallback, items, ours, work } from './ours.js';
import {
  cockatielBreaker,
  cockatielFallback,
  cockatielTimeout,
  cockatielWith,
  opossum,
  opossumByDefault,
} from './peers.js';
import { SHAPES } from './shapes.js';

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

/** The options that are timed on the last release too. */
export const RELEASED: Record<string, CircuitBreakerOptions> = {
  classic: CLASSIC,
  'classic, with a timeout': { ...CLASSIC, timeout: 1000 },
  'classic, with retry and fallback': { ...CLASSIC, retry: true, fallback },
  'classic, with a bulkhead': { ...CLASSIC, bulkhead: { maxConcurrent: 10 } },
  adaptive: { adaptive: true },
  'adaptive, with a timeout': { adaptive: true, timeout: 1000 },
  'adaptive, with maxWait and retry': { adaptive: true, maxWait: '1m', retry: true },
};

export const IN_FLIGHT = [1, 10_000];

export const shapeCase = (shape: string, inFlight: number, form: 'bare' | 'ours'): string =>
  `${shape}, ${inFlight} in flight: ${form}`;

/** The calls in flight of a timed case, which its name gives. */
export const inFlightOf = (name: string): number => Number(/(\d+) in flight/.exec(name)?.[1] ?? 1);

const besideRelease = Object.entries(RELEASED).flatMap(([name, options]): [string, Case][] => [
  [`${name}: ours`, () => ours(options)],
  [`${name}: last release`, () => ours(options, { released: true })],
]);

const besideBare = Object.entries(SHAPES).flatMap(([shape, forms]) =>
  IN_FLIGHT.flatMap((inFlight): [string, Case][] => [
    [shapeCase(shape, inFlight, 'bare'), forms.bare],
    [shapeCase(shape, inFlight, 'ours'), forms.ours],
  ]),
);

export const TIMED: Record<string, Case> = {
  'an await': async () => work,
  'an await, in an app that has used a context': async () => {
    const call = await ours({});
    await call(0);
    return work;
  },

  'no options: ours': () => ours({}),
  'no options: opossum': opossumByDefault,
  'no options, 10000 in flight: opossum': opossumByDefault,

  ...Object.fromEntries(besideRelease),
  'classic: opossum': opossum(false),
  'classic: cockatiel': cockatielWith((breaker) => breaker),
  'classic, with a timeout: opossum': opossum(1000),
  'classic, with a timeout: cockatiel': cockatielWith((b) => cockatiel.wrap(b, cockatielTimeout)),

  'refused: ours': () => ours(CLASSIC, { open: true }),
  'refused: last release': () => ours(CLASSIC, { open: true, released: true }),
  'refused: opossum': opossum(false, true),
  'refused: cockatiel': cockatielWith((breaker) => breaker, true),

  'refused, with a fallback: ours': () => ours({ ...CLASSIC, fallback }, { open: true }),
  'refused, with a fallback: opossum': opossum(false, true, true),
  'refused, with a fallback: cockatiel': cockatielWith(
    (b) => cockatiel.wrap(cockatielFallback, b),
    true,
  ),

  ...Object.fromEntries(besideBare),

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
  "a generator's item, in an app that has used a context": items('a generator', true),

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
  'memory per classic keyed circuit': () => ours({ ...manyKeys, ...CLASSIC }),
  'memory per keyed circuit that has failed': () =>
    ours({ ...manyKeys, classifyResult: () => 'failure' }),
};
