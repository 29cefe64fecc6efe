// What a store is told of a circuit's probes, from which it spaces those of a whole fleet.
import { expect, test, vi } from 'vitest';
import { expectWithin } from '../support/adaptive.js';
import { boot, tick, useFakeTime } from '../support/app.js';
import { begin, fail, sleep, succeed } from '../support/calls.js';
import { unavailable } from '../support/load.js';
import { follow } from '../support/scripted-store.js';

async function observed(dep) {
  useFakeTime();
  const observer = { changed() {}, settled() {}, evicted() {}, openedAt() {}, probing: vi.fn() };
  const session = { start() {}, stop() {}, acted() {}, created: () => observer };
  let host;
  const store = { formatVersion: 1, connect: (given) => ((host = given), session) };
  const circuit = (await boot({ store, circuits: { dep } })).registry.get('dep');
  return { circuit, probing: observer.probing, view: host.circuits.get('dep').root };
}

test('it hears of each probe, and of no other call', async () => {
  const { circuit, probing } = await observed({ failureThreshold: 1, timeout: 100 });
  await succeed(circuit);
  const cleanUp = ({ signal }) => sleep(150, signal).then(() => succeed(circuit));
  circuit.execute(cleanUp).catch(() => {});
  await tick(200);
  expect([circuit.state, probing.mock.calls.length]).toEqual(['open', 0]);
  circuit.probeNow();
  await circuit.execute(() => succeed(circuit));
  expect(probing).toHaveBeenCalledOnce();
});

test('after an opening that none of its calls has confirmed, every call is a probe', async () => {
  const { circuit, view, probing } = await observed({ halfOpenMaxCalls: 1, successThreshold: 2 });
  follow(view, 'open', 100, true);
  await tick(100);
  for (const call of [begin(circuit), begin(circuit)]) await call.succeed();
  expect([circuit.state, probing.mock.calls.length]).toEqual(['closed', 2]);
});

test.each([
  [{ failureThreshold: 4 }, false],
  [{ adaptive: true }, true],
])('the probes of %j overlap: %s', async (options, overlap) => {
  const { circuit, view } = await observed(options);
  expect(view.breaker.probesOverlap).toBe(false);
  await fail(circuit, 4, unavailable);
  expect(view.breaker.probesOverlap).toBe(overlap);
});

test('the usual wait is the openDuration, if there is one', async () => {
  const { view } = await observed({ openDuration: '7s' });
  expect(view.breaker.usualWait()).toBe(7000);
});

test("that of an adaptive circuit grows with the outage's age, and falls with its calls", async () => {
  const { circuit, view } = await observed({ adaptive: true });
  await fail(circuit, 4, unavailable);
  follow(view, 'open', 60_000);
  await tick(10_000);
  await fail(circuit, 96);
  expectWithin(view.breaker.usualWait(), 1500, 2500);
});

test.each([
  [0, 0],
  [2, 8000],
])('an outage that is declared after %d failures began %d ms earlier', async (failures, ms) => {
  const { circuit, view } = await observed({});
  await tick(1000);
  await fail(circuit, failures);
  await tick(8000);
  circuit.trip();
  const { openedAt, startedAt } = view.incident;
  expect(openedAt - startedAt).toBe(ms);
});

test("probes that others send in its place widen an adaptive circuit's gap as its own would", async () => {
  const { circuit, view } = await observed({ adaptive: true });
  await fail(circuit, 4, unavailable);
  follow(view, 'open', 10_000);
  await fail(circuit, 396);
  await tick(9999);
  follow(view, 'open', 1);
  await tick(1);
  await fail(circuit);
  expectWithin(view.retryAfterMs(), 900, 1200);
});

test.each([
  ['others probe in its place', true, 1],
  ['nobody does', false, 3],
])('where %s, an adaptive opening is left to expire or not', async (_, othersProbe, admitted) => {
  const { circuit, view } = await observed({ adaptive: true });
  await fail(circuit, 4, unavailable);
  await tick(30_000);
  if (othersProbe) follow(view, 'open', 100);
  await tick(15_000);
  const calls = [begin(circuit), begin(circuit), begin(circuit)];
  expect(calls.filter(({ started }) => started)).toHaveLength(admitted);
});
