import { expect, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import { circuitWith, fail } from '../support/calls.js';

const quick = { failureThreshold: 1, openDuration: '5s' };

test('a listener hears of half-opened on time, with no call or look to bring it about', async () => {
  const { circuit, registry } = await circuitWith(quick);
  const heard: unknown[] = [];
  registry.on('half-opened', ({ key }) => heard.push(key));
  await fail(circuit);
  await tick(1000);
  await fail(circuit.forKey('acme'));
  await tick(3999);
  expect(heard).toEqual([]);
  await tick(1001);
  expect(heard).toEqual([undefined, 'acme']);

  await fail(circuit);
  await tick(5000);
  expect([heard.length, vi.getTimerCount()]).toEqual([3, 0]);
});

test('so does one that is added once the circuit is open', async () => {
  const { circuit, registry } = await circuitWith(quick);
  const resume = vi.fn();
  registry.on('opened', () => registry.on('half-opened', resume));
  await fail(circuit);
  await tick(5000);
  expect(resume).toHaveBeenCalledOnce();
});

test.each([
  ['a reset', ({ circuit }) => circuit.reset()],
  ['a kill switch', ({ circuit }) => circuit.forceOpen()],
  ['the eviction of its key', ({ circuit }) => circuit.forKey('other')],
  ["the listener's end", ({ stop }) => stop()],
  ["the app's end", ({ app }) => app.close()],
])('no timer is left after %s', async (_, end) => {
  const { circuit, registry, app } = await circuitWith({ ...quick, maxKeys: 1 });
  const stop = registry.on('half-opened', () => {});
  await fail(circuit.forKey('acme'));
  expect(vi.getTimerCount()).toBe(1);
  await end({ circuit, app, stop });
  expect(vi.getTimerCount()).toBe(0);
});

test('the timer holds no process open', async () => {
  const { registry } = await boot({ circuits: { dep: quick } });
  const timers = vi.spyOn(globalThis, 'setTimeout');
  registry.on('half-opened', () => {});
  registry.get('dep').trip();
  expect(timers.mock.results.map(({ value }) => value.hasRef())).toEqual([false]);
});
