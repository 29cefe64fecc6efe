import { context, metrics, propagation, trace } from '@opentelemetry/api';
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import { CircuitBreakerOpenTelemetryModule } from 'nestjs-circuit-breaker/opentelemetry';
import { firstValueFrom, NEVER } from 'rxjs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { boot } from '../support/app.js';
import { boom, fail, never, outcomeOf, succeed } from '../support/calls.js';

async function observed(options = {}) {
  const imports = [CircuitBreakerOpenTelemetryModule.register()];
  const { app, registry, logs } = await boot({ circuits: { dep: options } }, { imports });
  return { app, logs, circuit: registry.get('dep') };
}

// Time is real here, since a fake timer does not carry its caller's async context.
describe("the caller's span", () => {
  function tracing() {
    const spanProcessors = [new SimpleSpanProcessor(new InMemorySpanExporter())];
    new NodeTracerProvider({ spanProcessors }).register();
    onTestFinished(() => [trace, context, propagation].forEach((api) => api.disable()));
    /** The events on a span around `call`. */
    return (call) =>
      trace.getTracer('test').startActiveSpan('request', async (span: any) => {
        await outcomeOf(call());
        span.end();
        return span.events.map(({ name, attributes }) => [name, attributes]);
      });
  }
  const event = (type, facts = {}) => [
    `circuit_breaker.${type}`,
    Object.fromEntries(
      Object.entries({ circuit: 'dep', ...facts }).map(([name, value]) => [
        `circuit_breaker.${name}`,
        value,
      ]),
    ),
  ];

  test('gets each timeout, retry and fallback, with the name of the circuit and no key', async () => {
    const traced = tracing();
    const { circuit } = await observed({
      timeout: 5,
      retry: { attempts: 2, delay: 1, jitter: false },
    });
    expect(
      await traced(() => circuit.forKey('acme').execute(never, { fallback: () => 0 })),
    ).toEqual([
      event('timeout', { timeout_ms: 5 }),
      event('retry', { attempt: 2, delay_ms: 1 }),
      event('timeout', { timeout_ms: 5 }),
      event('fallback'),
    ]);
  });

  test("gets a refusal and an Observable's timeout, and nothing for a plain result", async () => {
    const traced = tracing();
    const { circuit } = await observed();
    expect(await traced(() => succeed(circuit))).toEqual([]);
    expect(
      await traced(() => firstValueFrom(circuit.execute$(() => NEVER, { timeout: 5 }))),
    ).toEqual([event('timeout', { timeout_ms: 5 })]);
    circuit.forceOpen();
    expect(await traced(() => succeed(circuit))).toEqual([event('refused', { reason: 'open' })]);
  });

  test("gets only its own call's events, though another's failure caused them", async () => {
    const traced = tracing();
    const bulkhead = { maxConcurrent: 1, maxQueue: 1 };
    const { circuit } = await observed({ bulkhead, failureThreshold: 1 });
    const late = () => new Promise((_, reject) => setTimeout(reject, 5, boom));
    const spans = await Promise.all([1, 2, 3].map(() => traced(() => circuit.execute(late))));
    expect(spans).toEqual([
      [],
      [event('refused', { reason: 'open' })],
      [event('refused', { reason: 'bulkhead' })],
    ]);
  });

  test('gets a hedge', async () => {
    const traced = tracing();
    const { circuit } = await observed();
    const work = ({ attempt }) => (attempt === 1 ? never() : 'second');
    expect(await traced(() => circuit.execute(work, { hedge: { delay: 1 } }))).toEqual([
      event('hedge', { attempt: 2 }),
    ]);
  });

  test('gets its wait, and what follows it, whichever caller wakes it', async () => {
    const traced = tracing();
    const { circuit } = await observed({ maxWait: '20s', timeout: 5 });
    circuit.forceOpen();
    const waiting = [1, 2].map(() => traced(() => circuit.execute(never)));
    expect(await traced(async () => circuit.reset())).toEqual([]);
    const story = [event('wait', { reason: 'open' }), event('timeout', { timeout_ms: 5 })];
    expect(await Promise.all(waiting)).toEqual([story, story]);
  });

  test('need not be there', async () => {
    const { circuit, logs } = await observed({ timeout: '1s' });
    circuit.forceOpen();
    expect((await succeed(circuit)).code).toBe('CIRCUIT_OPEN');
    expect(logs).toEqual(['warn: Circuit "dep" was forced open.']);
  });
});

/** The points of the counter of calls, in the last export. */
const lastCalls = (exporter) =>
  exporter
    .getMetrics()
    .at(-1)
    .scopeMetrics[0].metrics.find(({ descriptor }) => descriptor.name === 'circuit_breaker.calls')
    .dataPoints;

test('an SDK that shuts down after the app exports the last counts, to each of its readers', async () => {
  const exporters = [AggregationTemporality.CUMULATIVE, AggregationTemporality.DELTA].map(
    (temporality) => new InMemoryMetricExporter(temporality),
  );
  const readers = exporters.map((exporter) => new PeriodicExportingMetricReader({ exporter }));
  const provider = new MeterProvider({ readers });
  metrics.setGlobalMeterProvider(provider);
  onTestFinished(() => metrics.disable());
  const { app, circuit } = await observed();
  await fail(circuit, 1);
  await provider.forceFlush();
  await fail(circuit, 2);
  await app.close();
  await provider.shutdown();

  const lastFailures = exporters.map(
    (exporter) =>
      lastCalls(exporter).find(({ attributes }) => attributes.outcome === 'failure')?.value,
  );
  expect(lastFailures).toEqual([3, 2]);
});

test("a closed app's counts give way to those of the next", async () => {
  const exporter = new InMemoryMetricExporter(AggregationTemporality.DELTA);
  const provider = new MeterProvider({
    readers: [new PeriodicExportingMetricReader({ exporter })],
  });
  metrics.setGlobalMeterProvider(provider);
  onTestFinished(() => metrics.disable());
  const imports = [CircuitBreakerOpenTelemetryModule.register()];
  for (const name of ['first', 'second']) {
    const { app, registry } = await boot({ circuits: { [name]: {} } }, { imports });
    await succeed(registry.get(name));
    await app.close();
  }
  await provider.shutdown();
  expect(lastCalls(exporter).map(({ attributes }) => attributes.circuit)).toEqual(['second']);
});
