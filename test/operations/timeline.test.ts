import { FastifyAdapter } from '@nestjs/platform-fastify';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { expect, onTestFinished, test, vi } from 'vitest';
import { compile, tick } from '../support/app.js';
import { fail, succeed } from '../support/calls.js';
import { throttle } from '../support/incidents.js';

const START = Date.parse('2027-01-01T00:00:00Z');
const at = (seconds) => new Date(START + seconds * 1000).toISOString();
const IDLE = { state: 'closed', successes: 0, failures: 0, refused: 0, openKeys: 0 };

/** Requests are injected, since a socket would need real time. */
async function timeline(circuits: object = { dep: {} }) {
  vi.useFakeTimers({ now: START, toFake: ['Date', 'performance', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const { module, registry } = await compile(
    { defaults: { failureThreshold: 2, successThreshold: 1, openDuration: '7s' }, circuits },
    { imports: [CircuitBreakerAdminModule.register({ path: 'ops', unsafeWithoutGuards: true })] },
  );
  const app: any = await module.createNestApplication(new FastifyAdapter()).init();
  onTestFinished(() => app.close());
  const get = async (path) => (await app.inject(`/ops/${path}`)).json();
  const points = async (name = 'dep') => (await get(`circuits/${name}/timeline`)).points;
  return { app, get, points, registry, circuit: registry.get('dep') };
}

test('tells an outage step by step, up to the step under way', async () => {
  const { get, circuit } = await timeline();
  await succeed(circuit, 3);
  await tick(5000);
  await fail(circuit, 6);
  await tick(15_000);
  await succeed(circuit, 2);
  expect(await get('circuits/dep/timeline')).toMatchObject({
    stepMs: 5000,
    startedAt: at(0),
    now: at(20),
    points: [
      { ...IDLE, at: at(0), successes: 3 },
      { ...IDLE, at: at(5), state: 'open', failures: 2, refused: 4 },
      { ...IDLE, at: at(10), state: 'open' },
      { ...IDLE, at: at(15), state: 'half-open' },
      { ...IDLE, at: at(20), state: 'half-open', successes: 2 },
    ],
  });
});

test('shows an outage that fits between two samples, and open keys', async () => {
  const { points, circuit } = await timeline();
  circuit.trip();
  circuit.reset();
  await tick(5000);
  await fail(circuit.forKey('acme'), 2);
  await tick(5000);
  expect(await points()).toMatchObject([
    { state: 'open' },
    { state: 'closed', failures: 2, openKeys: 1 },
    { state: 'closed', failures: 0, openKeys: 1 },
  ]);
});

test('shows the worst state of a step: a kill switch that is lifted in it, and a limit', async () => {
  const { points, circuit } = await timeline({ dep: { adaptive: true, failureThreshold: 100 } });
  circuit.forceOpen();
  await tick(7000);
  circuit.reset();
  await tick(8000);
  await throttle(circuit);
  await tick(5000);
  const steps = (await points()).map(({ state, limited }) => (limited ? 'limited' : state));
  expect(steps).toEqual(['open', 'open', 'closed', 'limited', 'limited']);
});

test('keeps circuits apart, whichever was called first or came late', async () => {
  const { points, registry } = await timeline({ dep: {}, b: {}, c: {}, idle: {} });
  await succeed(registry.get('c'), 1);
  await tick(5000);
  registry.getOrCreate('late');
  const names = ['dep', 'b', 'c', 'late'];
  for (const [i, name] of names.entries()) await succeed(registry.get(name), i + 2);
  await tick(5000);
  const counts: string[] = [];
  for (const name of [...names, 'idle']) {
    counts.push((await points(name)).map(({ successes }) => successes).join(''));
  }
  expect(counts).toEqual(['020', '030', '140', '050', '000']);
});

test('keeps one hour, and gives less when asked', async () => {
  const { get, points } = await timeline();
  await tick(2 * 3600_000);
  const all = await points();
  expect([all.length, all[0].at]).toEqual([720, at(3605)]);
  expect((await get('circuits/dep/timeline?minutes=5')).points).toEqual(all.slice(-60));
  expect((await get('circuits/dep/timeline?minutes=61')).message).toContain('from 1 to 60');
  expect((await get('circuits/nope/timeline')).statusCode).toBe(404);
});

test('has no points for a time that the process missed, nor two for one time', async () => {
  const { points } = await timeline();
  const times = async () => (await points()).map((point) => point.at);
  await tick(5000);
  vi.setSystemTime(at(60));
  await tick(5000);
  expect(await times()).toEqual([0, 5, 65].map(at));
  vi.setSystemTime(at(0));
  await tick(5000);
  expect(await times()).toEqual([0, 5].map(at));
});

test('reaches less far back rather than take more than 16 MiB', async () => {
  const names = Array.from({ length: 2000 }, (_, i) => (i ? `dep-${i}` : 'dep'));
  const { points, registry } = await timeline(Object.fromEntries(names.map((name) => [name, {}])));
  for (const name of names) registry.get(name).forceOpen();
  await tick(430 * 5000);
  expect(await points()).toHaveLength(Math.floor(2 ** 24 / (2000 * 20)) + 1);
});

test('the list has charts for the circuits that it is asked for', async () => {
  const { get, circuit } = await timeline({ dep: {}, other: {} });
  await succeed(circuit, 3);
  await tick(5000);
  const [dep, other] = (await get('circuits?charts=["dep"]')).circuits;
  const steps = [
    [1, 3, 0, 0],
    [0, 0, 0, 0],
  ];
  expect([dep.chart, other.chart]).toEqual([{ stepMs: 5000, lastAt: at(5), steps }, undefined]);
  expect((await get('circuits?charts=dep')).message).toContain('a JSON list');
});

test('leaves no timer when the app closes', async () => {
  const { app } = await timeline();
  expect(vi.getTimerCount()).toBe(1);
  await app.close();
  expect(vi.getTimerCount()).toBe(0);
});
