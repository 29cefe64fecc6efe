import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { AggregatorRegistry, Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { boot, tick, useFakeTime } from '../support/app.js';
import { begin, fail, succeed } from '../support/calls.js';
import { eventually, instanceOn } from '../support/fleet.js';
import { describeWith } from '../support/programs.js';
import { clientOf, redisServer } from '../support/redis.js';

const RULES = fileURLToPath(new URL('../../docs/alerts.yml', import.meta.url));

async function summed(registries) {
  const all = await Promise.all(registries.map((registry) => registry.getMetricsAsJSON()));
  return AggregatorRegistry.aggregate(all).metrics();
}

/** Plays `minute` to workers of one cluster, and scrapes the sum of their metrics after each. */
async function scraped(minutes, minute, options = {}) {
  useFakeTime();
  const registries = [new Registry(), new Registry()];
  const circuits: any[] = [];
  for (const registry of registries) {
    const dep = { failureThreshold: 1, successThreshold: 1, openDuration: '1s', ...options };
    const imports = [CircuitBreakerPrometheusModule.register({ registry })];
    circuits.push((await boot({ circuits: { dep } }, { imports })).registry.get('dep'));
  }
  const series = new Map<string, string[]>();
  for (let index = 0; index <= minutes; index++) {
    await minute(circuits, index);
    const text = await summed(registries);
    for (const [, name, value] of text.matchAll(/^(circuit_breaker_(?!call_)\S+) (\S+)$/gm)) {
      series.set(name!, [...(series.get(name!) ?? []), value!]);
    }
    await tick(60_000);
  }
  return [...series].map(([name, values]) => ({ series: name, values: values.join(' ') }));
}

/** Has promtool check that just these alerts fire at the end. */
function expectFiring(input_series, minutes, alerts) {
  const folder = mkdtempSync(join(tmpdir(), 'alerts-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const check = {
    expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
    eval_time: `${minutes}m`,
    exp_samples: alerts.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 })),
  };
  const tests = [{ interval: '1m', input_series, promql_expr_test: [check] }];
  const file = join(folder, 'test.json');
  writeFileSync(file, JSON.stringify({ rule_files: [RULES], tests }));
  const { status, stdout, stderr } = spawnSync('promtool', ['test', 'rules', file]);
  expect(status, `${stdout}${stderr}`).toBe(0);
}

async function blip(circuit) {
  await fail(circuit);
  await tick(1000);
  await succeed(circuit);
}

describeWith('promtool', 'the alert rules, on what the library exports', () => {
  test.each<[string, number, any, string[], object?]>([
    ['health', 10, ([one]) => succeed(one), []],
    [
      'an outage on every worker',
      10,
      (all) => Promise.all(all.map((one) => fail(one, 2))),
      ['CircuitOpen'],
    ],
    ['an outage on one worker', 10, ([one]) => fail(one, 2), ['CircuitOpen']],
    ['a blip each minute, between scrapes', 10, ([one]) => blip(one), ['CircuitFlapping']],
    ['ten keys that each recover once', 10, ([one], minute) => blip(one.forKey(minute)), []],
    ['a key that stays open', 20, ([one]) => fail(one.forKey('acme'), 2), ['CircuitKeysOpen']],
    [
      'an open key of a critical circuit',
      5,
      ([one]) => fail(one.forKey('host'), 2),
      ['CriticalCircuitKeyOpen'],
      { critical: true },
    ],
    ['an open key of another circuit', 5, ([one]) => fail(one.forKey('host'), 2), []],
    [
      'a kill switch on a critical circuit with keys',
      5,
      ([one]) => (one.forceOpen(), succeed(one.forKey('host'))),
      [],
      { critical: true },
    ],
    ['a kill switch', 10, ([one]) => (one.forceOpen(), succeed(one)), []],
    [
      'a kill switch left on every worker',
      245,
      (all) => Promise.all(all.map((one) => (one.forceOpen(), succeed(one)))),
      ['CircuitForced'],
    ],
    [
      'a full bulkhead',
      15,
      ([one]) => void begin(one),
      ['BulkheadFull'],
      { bulkhead: { maxConcurrent: 1 } },
    ],
  ])('%s', async (_, minutes, minute, alerts, options) => {
    expectFiring(await scraped(minutes, minute, options), minutes, alerts);
  });

  test.each([
    ['circuit_breaker_store_up', '1 0x20', 'CircuitStoreAway'],
    ['circuit_breaker_limited{circuit="dep"}', '0 2x20', 'CircuitLimited'],
  ])('%s at %s', (series, values, alert) => {
    expectFiring([{ series, values }], 20, [alert]);
  });

  test.each([
    ['0x20', []],
    ['0+5x20', ['CircuitLimited']],
  ])('a limit under which calls wait, with refusals at %s', (refusals, alerts) => {
    const series = [
      { series: 'circuit_breaker_limited{circuit="dep"}', values: '1x20' },
      { series: 'circuit_breaker_waiting{circuit="dep"}', values: '900x20' },
      {
        series: 'circuit_breaker_refusals_total{circuit="dep",reason="adaptive"}',
        values: refusals,
      },
    ];
    expectFiring(series, 20, alerts);
  });
});

describeWith('redis-server', "a cluster's metrics", () => {
  test('show the store as away while one worker has lost it', async () => {
    const registries = [new Registry(), new Registry()];
    const { port } = await redisServer();
    const [, lost] = await Promise.all(
      registries.map((registry) => {
        const imports = [CircuitBreakerPrometheusModule.register({ registry })];
        return instanceOn(clientOf(port), { metadata: { imports } });
      }),
    );
    await eventually(() => summed(registries)).toContain('circuit_breaker_store_up 1');
    lost!.client.disconnect();
    await eventually(() => summed(registries)).toContain('circuit_breaker_store_up 0');
  });
});
