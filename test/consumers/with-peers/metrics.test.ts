import { Test } from '@nestjs/testing';
import { metrics } from '@opentelemetry/api';
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import { CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { CircuitBreakerOpenTelemetryModule } from 'nestjs-circuit-breaker/opentelemetry';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { Registry } from 'prom-client';

it('counts a call in Prometheus and OpenTelemetry', async () => {
  const exporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  const reader = new PeriodicExportingMetricReader({ exporter });
  // Version 1 of the SDK takes a reader afterwards, and version 2 as an option.
  const takesItLater = 'addMetricReader' in MeterProvider.prototype;
  const provider: any = new MeterProvider((takesItLater ? {} : { readers: [reader] }) as object);
  if (takesItLater) provider.addMetricReader(reader);
  metrics.setGlobalMeterProvider(provider);
  const registry = new Registry();
  const app = await Test.createTestingModule({
    imports: [
      CircuitBreakerModule.forRoot({ logs: false }),
      CircuitBreakerPrometheusModule.register({ registry }),
      CircuitBreakerOpenTelemetryModule.register(),
    ],
  }).compile();
  await app.init();
  await app
    .get(CircuitBreakerRegistry)
    .getOrCreate('dep')
    .execute(() => 'ok');

  expect(await registry.metrics()).toContain(
    'circuit_breaker_calls_total{circuit="dep",outcome="success"} 1',
  );
  const exported = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics;
  const calls = exported.find(({ descriptor }) => descriptor.name === 'circuit_breaker.calls');
  expect(calls?.dataPoints).toContainEqual(
    expect.objectContaining({ attributes: { circuit: 'dep', outcome: 'success' }, value: 1 }),
  );
  await app.close();
  await provider.shutdown();
}, 30_000);
