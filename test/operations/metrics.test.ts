import { metrics } from '@opentelemetry/api';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { CircuitBreakerOpenTelemetryModule } from 'nestjs-circuit-breaker/opentelemetry';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { type OpenMetricsContentType, register, Registry } from 'prom-client';
import { describe, expect, it, onTestFinished } from 'vitest';
import { boot, tick, useFakeTime } from '../support/app.js';
import { begin, boom, fail, never, sleep, succeed } from '../support/calls.js';
import { throttle } from '../support/incidents.js';
import { upstream } from '../support/upstream.js';

const systems = {
  'prom-client': async () => {
    const registry = new Registry();
    const module = CircuitBreakerPrometheusModule.register({ registry });
    return { module, text: () => registry.metrics() };
  },
  OpenTelemetry: async () => {
    const exporter = new PrometheusExporter({ preventServerStart: true, withoutScopeInfo: true });
    const provider = new MeterProvider({ readers: [exporter] });
    metrics.setGlobalMeterProvider(provider);
    onTestFinished(() => (metrics.disable(), provider.shutdown()));
    const text = () =>
      new Promise<string>((end) =>
        exporter.getMetricsRequestHandler({} as any, { setHeader() {}, end } as any),
      );
    return { module: CircuitBreakerOpenTelemetryModule.register(), text };
  },
};

/** The samples of an exposition, by name and labels, without the common prefix. */
const samplesOf = (text) =>
  Object.fromEntries(
    [...text.matchAll(/^circuit_breaker_(.+) (\S+)$/gm)].map(([, series, value]) => [
      series.replace('_seconds', ''),
      Number(value),
    ]),
  );

describe.each(Object.keys(systems))('metrics through %s', (system) => {
  async function measured(options = {}, name = 'dep') {
    useFakeTime();
    const { module, text } = await systems[system]();
    const { registry, app } = await boot({ circuits: { [name]: options } }, { imports: [module] });
    const scrape = async () => samplesOf(await text());
    return { circuit: registry.get(name), app, text, scrape };
  }

  it('shows the state at the time of the scrape, with no call to move it', async () => {
    const { circuit, scrape } = await measured({ failureThreshold: 1, openDuration: '5s' });
    const states = async () => {
      const samples = await scrape();
      return ['closed', 'open', 'half-open'].map(
        (s) => samples[`state{circuit="dep",state="${s}"}`],
      );
    };
    expect(await states()).toEqual([1, 0, 0]);
    await fail(circuit);
    expect(await states()).toEqual([0, 1, 0]);
    await tick(5000);
    expect(await states()).toEqual([0, 0, 1]);
  });

  it('counts all that calls do, and keeps the counts through a reset', async () => {
    const { circuit, scrape } = await measured({ bulkhead: { maxConcurrent: 1, maxQueue: 1 } });
    await succeed(circuit, 3);
    await fail(circuit, 1, new DOMException('gone', 'AbortError'));
    const retry = { attempts: 2, delay: 0 };
    const retried = circuit.execute(() => Promise.reject(boom), { retry, fallback: () => 0 });
    await tick(1);
    await retried;
    const held = [begin(circuit), begin(circuit), begin(circuit)];
    expect(await scrape()).toMatchObject({
      'bulkhead_active{circuit="dep"}': 1,
      'bulkhead_queued{circuit="dep"}': 1,
    });
    for (const call of held) await call.succeed();
    void circuit.execute(never, { timeout: 10, fallback: () => 0 });
    await tick(10);
    circuit.forceOpen();
    await succeed(circuit, 4);
    expect(await scrape()).toMatchObject({ 'forced{circuit="dep"}': 1 });
    circuit.reset();

    await scrape();
    expect(await scrape()).toMatchObject({
      'calls_total{circuit="dep",outcome="success"}': 5,
      'calls_total{circuit="dep",outcome="failure"}': 3,
      'calls_total{circuit="dep",outcome="ignored"}': 1,
      'refusals_total{circuit="dep",reason="open"}': 4,
      'refusals_total{circuit="dep",reason="bulkhead"}': 1,
      'transitions_total{circuit="dep",state="open"}': 1,
      'transitions_total{circuit="dep",state="closed"}': 1,
      'timeouts_total{circuit="dep"}': 1,
      'retries_total{circuit="dep"}': 1,
      'fallbacks_total{circuit="dep"}': 2,
      'forced{circuit="dep"}': 0,
    });
  });

  it('records durations in seconds', async () => {
    const { circuit, scrape } = await measured();
    void circuit.execute(() => sleep(300));
    await tick(300);
    const buckets = Object.entries(await scrape()).filter(([name]) => name.includes('_bucket'));
    const upTo = (limit) => buckets.find(([name]) => name.includes(`le="${limit}"`))?.[1];
    expect([upTo(0.25), upTo(0.5)]).toEqual([0, 1]);
    expect((await scrape())['call_duration_sum{circuit="dep",outcome="success"}']).toBeCloseTo(0.3);
  });

  it('counts open keys, and names none', async () => {
    const { circuit, scrape, text } = await measured({ failureThreshold: 1 });
    await fail(circuit.forKey('tenant-a'));
    await succeed(circuit.forKey('tenant-b'));
    expect(await scrape()).toMatchObject({ 'open_keys{circuit="dep"}': 1 });
    expect(await text()).not.toContain('tenant');
  });

  it('keeps a name with quotes and line breaks inside its label', async () => {
    const { scrape } = await measured({}, 'a"} 9\nb\\');
    expect(await scrape()).toHaveProperty([String.raw`open_keys{circuit="a\"} 9\nb\\"}`], 0);
  });

  it('says nothing of a store or a bulkhead that is not there', async () => {
    const { scrape } = await measured();
    const names = Object.keys(await scrape());
    expect(names).toContain('open_keys{circuit="dep"}');
    expect(names.filter((name) => /^(store|bulkhead)/.test(name))).toEqual([]);
  });

  it("shows each window's use of a quota, and the calls that wait", async () => {
    const rateLimit = [
      { limit: 2, per: '1s' },
      { limit: 10, per: '1m' },
    ];
    const { circuit, scrape } = await measured({ rateLimit, maxWait: '1m' });
    for (let call = 0; call < 5; call++) void succeed(circuit);
    await tick(1);
    expect(await scrape()).toMatchObject({
      'quota_used{circuit="dep",window="0"}': 2,
      'quota_used{circuit="dep",window="1"}': 2,
      'quota_limit{circuit="dep",window="1"}': 10,
      'waiting{circuit="dep"}': 3,
    });
    await tick(5000);
    expect(await scrape()).toMatchObject({ 'waiting{circuit="dep"}': 0 });
  });

  it('does not look limited once a limit has lifted', async () => {
    const { circuit, scrape } = await measured({ adaptive: true });
    await throttle(circuit);
    expect((await scrape())['limit_rate{circuit="dep"}']).toBeGreaterThan(0);
    await tick(60_000);
    const samples = await scrape();
    expect([samples['limited{circuit="dep"}'], samples['limit_rate{circuit="dep"}'] ?? 0]).toEqual([
      0, 0,
    ]);
  });

  it('keeps the counts for a last push after the app has closed', async () => {
    const { circuit, scrape, app } = await measured();
    await succeed(circuit, 3);
    await app.close();
    expect(await scrape()).toMatchObject({ 'calls_total{circuit="dep",outcome="success"}': 3 });
  });

  it('stops when the app closes', async () => {
    const { circuit, scrape, app } = await measured();
    await app.close();
    await succeed(circuit);
    expect(await scrape()).toEqual({});
  });
});

describe('a prom-client registry in OpenMetrics mode', () => {
  it('can be scraped before and after each app closes, and serves the next app', async () => {
    const registry = new Registry<OpenMetricsContentType>();
    registry.setContentType(Registry.OPENMETRICS_CONTENT_TYPE);
    for (const name of ['first', 'second']) {
      const imports = [CircuitBreakerPrometheusModule.register({ registry })];
      const booted = await boot({ circuits: { [name]: {} } }, { imports });
      await succeed(booted.registry.get(name), 2);
      for (const closed of [false, true]) {
        if (closed) await booted.app.close();
        const text = await registry.metrics();
        expect(text.match(/^circuit_breaker_calls_total.*"success".*/gm)).toEqual([
          `circuit_breaker_calls_total{circuit="${name}",outcome="success"} 2`,
        ]);
        // A counter's family drops its `_total`, and must not meet a gauge of that name.
        const families = text.match(/(?<=^# TYPE )\w+/gm)!;
        expect(families).toEqual([...new Set(families)]);
      }
    }
  });
});

describe("prom-client's global registry", () => {
  const metadata = () => ({ imports: [CircuitBreakerPrometheusModule.register()] });

  it('is scraped over HTTP, and is free again once the app has closed', async () => {
    const { url } = await upstream(async (_, response) => response.end(await register.metrics()));
    for (const name of ['first', 'second']) {
      const { app } = await boot({ circuits: { [name]: {} } }, metadata());
      const text = await (await fetch(url)).text();
      expect(text.match(/(?<=state\{circuit=")\w+(?=",state="closed"\} 1)/g)).toEqual([name]);
      await app.close();
    }
  });

  it('tells a second app to bring its own, and keeps the first', async () => {
    await boot({ circuits: { first: {} } }, metadata());
    await expect(boot({}, metadata())).rejects.toThrow('Give each app its own registry');
    expect(await register.metrics()).toContain('circuit="first"');
  });

  it('is not replaced by something else', () => {
    expect(() => CircuitBreakerPrometheusModule.register({ registry: {} as any })).toThrow(
      'registry is {}, but must be a prom-client Registry',
    );
  });
});
