import { CircuitBreakerHealthIndicator } from 'nestjs-circuit-breaker';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { Registry } from 'prom-client';
import { describe, expect, test } from 'vitest';
import { throttle } from '../support/adaptive.js';
import { boot, tick, useFakeTime } from '../support/app.js';
import { circuitWith, fail, outcomeOf, succeed } from '../support/calls.js';
import { load, server, unavailable } from '../support/load.js';

async function hiccup(circuit, ms = 100) {
  await fail(circuit, 4, unavailable);
  await tick(ms);
  await succeed(circuit, 3);
  await tick(6000 - ms);
}

const typesIn = async (registry) => (await registry.history()).map(({ type }) => type).reverse();

test('a limit has a log line each way, history entries and listeners', async () => {
  const { circuit, registry, logs } = await circuitWith({ adaptive: true });
  const heard: unknown[] = [];
  registry.on('limited', ({ limit }) => heard.push(limit));
  await throttle(circuit);
  const { rate } = circuit.snapshot().limit!;
  await tick(6000);
  circuit.snapshot();
  expect(heard).toEqual([{ rate }]);
  expect(logs).toEqual([
    `warn: Circuit "dep" is limited to ${rate} calls a second: the dependency asks for fewer calls.`,
    expect.stringContaining(
      'log: Circuit "dep" is no longer limited, after 6.0 s: the limit is no longer needed.',
    ),
  ]);
  expect(await typesIn(registry)).toEqual(['limited', 'unlimited']);
});

test('health and metrics show it, and it fails no check', async () => {
  useFakeTime();
  const metrics = new Registry();
  const { app, registry } = await boot(
    { circuits: { dep: { adaptive: true, critical: true }, other: {} } },
    { imports: [CircuitBreakerPrometheusModule.register({ registry: metrics })] },
  );
  await throttle(registry.get('dep'), 2);
  await throttle(registry.get('dep').forKey('a'));
  const { rate } = registry.get('dep').snapshot().limit!;
  expect(app.get(CircuitBreakerHealthIndicator).isHealthy('all').all).toMatchObject({
    status: 'up',
    circuits: { dep: { limit: { rate }, keys: { limited: 1 } } },
  });
  expect((await metrics.metrics()).match(/^circuit_breaker_limit.*"dep".*/gm)).toEqual([
    'circuit_breaker_limited{circuit="dep"} 1',
    `circuit_breaker_limit_rate{circuit="dep"} ${rate}`,
    'circuit_breaker_limited_keys{circuit="dep"} 1',
  ]);
});

test('brief openings are listed once a minute, with a count of the rest', async () => {
  const { circuit, registry, logs, events } = await circuitWith({ adaptive: true });
  for (let i = 0; i < 11; i++) await hiccup(circuit);
  expect(events.filter(({ type }) => type === 'opened')).toHaveLength(11);
  expect(await typesIn(registry)).toEqual(['opened', 'closed', 'opened', 'closed']);
  expect((await registry.history())[1]).toMatchObject({ unlisted: 9 });
  expect(logs).toHaveLength(4);
  expect(logs[2]).toContain('Similar changes not logged since the last such line: 9.');
  expect(logs[0]).toMatch(/Next probe in [1-9]\d* ms\.|The next call may go through as a probe\./);
  expect(logs[1]).toMatch(/closed after \d+ ms:/);
});

test('an opening that lasts a second is always listed, with its own time', async () => {
  const { circuit, registry, logs } = await circuitWith({ adaptive: true });
  await hiccup(circuit);
  const at = new Date().toISOString();
  await hiccup(circuit, 1000);
  expect((await registry.history())[1]).toMatchObject({ type: 'opened', at });
  expect(logs).toHaveLength(4);
});

describe("a limit that is not the minute's first", () => {
  async function limitedAgain() {
    const made = await circuitWith({ adaptive: true });
    await throttle(made.circuit);
    made.circuit.reset();
    await throttle(made.circuit);
    made.logs.length = 0;
    return made;
  }

  test('gets its line after 10 s, with the limit as it is then', async () => {
    const { circuit, logs } = await limitedAgain();
    const first = circuit.snapshot().limit!.rate;
    const { work } = server({ quota: 10 });
    for (let i = 0; i < 9; i++) {
      await load(() => circuit.execute(work), 50, 1);
    }
    await tick(1000);
    const { rate } = circuit.snapshot().limit!;
    expect(rate).not.toBe(first);
    expect(logs).toEqual([expect.stringMatching(`to ${rate} calls a .* This began 10.0 s ago.`)]);
  });

  test('gets none if it has run out by then, though nobody has looked', async () => {
    const { logs } = await limitedAgain();
    await tick(20_000);
    expect(logs).toEqual([]);
  });
});

test('many keys that are briefly limited make one line and one entry a minute', async () => {
  const { circuit, registry, logs } = await circuitWith({ maxWait: '1m' });
  for (let key = 0; key < 20; key++) {
    const { work } = server({ quota: 20 });
    for (let item = 0; item < 50; item++) void outcomeOf(circuit.forKey(key).execute(work));
  }
  await tick(500);
  expect(circuit.snapshot().keys).toMatchObject({ limited: 20 });
  await tick(20_000);
  expect(circuit.snapshot().keys).toMatchObject({ limited: 0 });
  expect(await typesIn(registry)).toEqual(['limited', 'unlimited']);
  expect(logs).toHaveLength(2);
});
