import { type DynamicModule, Injectable } from '@nestjs/common';
import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import * as cockatiel from 'cockatiel';
import {
  CircuitBreaker,
  type CircuitBreakerModuleOptions,
  type CircuitBreakerOptions,
  CircuitBreakerRegistry,
} from 'nestjs-circuit-breaker';
import { CircuitBreakerOpenTelemetryModule } from 'nestjs-circuit-breaker/opentelemetry';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import Opossum from 'opossum';
import { firstValueFrom, type Observable, of } from 'rxjs';
import { boot } from '../app.js';

/** One call, with a number that counts up. */
export type Call = (n: number) => Promise<unknown>;
export type Case = () => Promise<Call>;

const work = async (n: number): Promise<number> => n;
const fallback = (): number => 0;
const HOUR = 3_600_000;

interface Setup {
  open?: boolean;
  imports?: DynamicModule[];
  module?: CircuitBreakerModuleOptions;
}

export async function ours(options: CircuitBreakerOptions, setup: Setup = {}): Promise<Call> {
  @Injectable()
  class Service {
    @CircuitBreaker('bench', { ...options, openDuration: HOUR })
    async call(n: number): Promise<number> {
      return n;
    }
  }
  const app = await boot(setup.module ?? {}, [Service], setup.imports);
  if (setup.open) app.get(CircuitBreakerRegistry).get('bench').trip();
  const service = app.get(Service);
  return (n) => service.call(n);
}

async function observable(): Promise<Call> {
  @Injectable()
  class Service {
    @CircuitBreaker('bench')
    call(n: number): Observable<number> {
      return of(n);
    }
  }
  const service = (await boot({}, [Service])).get(Service);
  return (n) => firstValueFrom(service.call(n));
}

function opossum(timeout: number | false, open = false, falls = false): Case {
  return async () => {
    const breaker = new Opossum(work, { timeout, resetTimeout: HOUR });
    if (falls) breaker.fallback(fallback);
    if (open) breaker.open();
    return (n) => breaker.fire(n);
  };
}

const cockatielBreaker = (): cockatiel.CircuitBreakerPolicy =>
  cockatiel.circuitBreaker(cockatiel.handleAll, {
    breaker: new cockatiel.ConsecutiveBreaker(5),
    halfOpenAfter: HOUR,
  });

function cockatielWith(
  around: (breaker: cockatiel.IPolicy) => { execute(work: () => unknown): Promise<unknown> },
  open = false,
): Case {
  return async () => {
    const breaker = cockatielBreaker();
    for (let i = 0; open && i < 5; i++) {
      await breaker.execute(() => Promise.reject(new Error('down'))).catch(fallback);
    }
    const policy = around(breaker);
    return (n) => policy.execute(() => work(n));
  };
}

const cockatielTimeout = cockatiel.timeout(1000, cockatiel.TimeoutStrategy.Aggressive);
const cockatielFallback = cockatiel.fallback(cockatiel.handleAll, fallback);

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

/** Each call makes a new keyed circuit. */
export const WEIGHED: Record<string, Case> = {
  'memory per keyed circuit: ours': () => ours(manyKeys),
  'memory per keyed circuit: opossum': mapOf(
    () => new Opossum(work),
    (breaker) => breaker.fire(0),
  ),
  'memory per keyed circuit: cockatiel': mapOf(cockatielBreaker, (b) => b.execute(() => work(0))),
  'memory per keyed circuit that has failed': () =>
    ours({ ...manyKeys, classifyResult: () => 'failure' }),
};
