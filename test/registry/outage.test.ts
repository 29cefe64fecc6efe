import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { circuitWith, fail, sleep, succeed } from '../support/calls.js';

const options = { failureThreshold: 2, successThreshold: 1, openDuration: '10s' };
const now = () => new Date().toISOString();

describe('openedAt', () => {
  test.each([undefined, 'acme'])('stays through failed probes, for the key %s', async (key) => {
    const { circuit: whole } = await circuitWith(options);
    const circuit = key ? whole.forKey(key) : whole;
    await fail(circuit, 2);
    const openedAt = now();
    await tick(30_000);
    await fail(circuit);
    expect(circuit.snapshot()).toMatchObject({ openedAt, since: now() });
    circuit.forceOpen();
    expect(circuit.snapshot().openedAt).toBe(openedAt);
    circuit.reset();
    expect(circuit.snapshot()).not.toHaveProperty('openedAt');
    circuit.trip();
    expect(circuit.snapshot().openedAt).toBe(now());
  });

  test("of a key that comes after a kill switch is the switch's", async () => {
    const { circuit } = await circuitWith(options);
    circuit.forceOpen();
    const openedAt = now();
    await tick(5000);
    expect(circuit.forKey('late').snapshot().openedAt).toBe(openedAt);
  });
});

describe('probeNow', () => {
  test('ends the wait, keeps the cause, and is recorded', async () => {
    const { circuit, events, logs, registry } = await circuitWith(options);
    await fail(circuit, 2);
    circuit.probeNow('it is back');
    expect(circuit.snapshot()).toMatchObject({ state: 'half-open', reason: '2 failures in a row' });
    expect(await succeed(circuit)).toBe('ok');
    expect(events.map(({ type }) => type)).toEqual(['opened', 'action', 'half-opened', 'closed']);
    expect(logs[1]).toBe('log: Circuit "dep" was told to probe now: "it is back".');
    expect((await registry.history())[1]).toMatchObject({ action: 'probe-now' });
  });

  test('acts on one key, or on all of them and on those still to come', async () => {
    const { circuit } = await circuitWith(options);
    const states = (keys) => keys.split('').map((key) => circuit.forKey(key).state);
    circuit.trip();
    circuit.forKey('a').probeNow();
    expect(states('ab')).toEqual(['half-open', 'open']);
    circuit.probeNow();
    expect(states('abc')).toEqual(['half-open', 'half-open', 'closed']);
  });

  test('does nothing while closed or forced, or with a reason that is no text', async () => {
    const { circuit, events } = await circuitWith(options);
    circuit.probeNow();
    circuit.forceOpen();
    circuit.probeNow();
    expect(() => circuit.probeNow(5 as any)).toThrow('reason is 5');
    expect([circuit.state, events.length]).toEqual(['open', 2]);
  });
});

describe('the history', () => {
  test.each(['forceOpen', 'trip'])('counts what keys refused after %s', async (action) => {
    const { circuit, registry } = await circuitWith(options);
    await succeed(circuit.forKey('old'));
    circuit[action]();
    await succeed(circuit.forKey('old'), 3);
    await succeed(circuit.forKey('new'), 4);
    await tick(5000);
    circuit.reset();
    expect((await registry.history())[0]).toMatchObject({ durationMs: 5000, refused: 7 });
  });

  test("leaves a key's own outage out of the circuit's", async () => {
    const { circuit, registry } = await circuitWith(options);
    await fail(circuit, 3);
    await fail(circuit.forKey('acme'), 9);
    circuit.reset();
    expect((await registry.history())[0]).toMatchObject({ type: 'closed', refused: 1 });
  });

  test.each([
    ['a kill switch', (circuit) => circuit.forceOpen()],
    ['a trip', (circuit) => circuit.trip()],
    ['slow calls', (circuit) => Promise.all([circuit.execute(() => sleep(200)), tick(200)])],
  ])('blames no old failure for %s', async (_, open) => {
    const slow = { slowCallDuration: 100, slowCallRateThreshold: 30, minimumCalls: 3 };
    const { circuit, registry } = await circuitWith({ ...options, ...slow });
    await fail(circuit);
    await succeed(circuit);
    await open(circuit);
    const [entry] = await registry.history();
    expect([entry!.type, 'lastFailure' in entry!]).toEqual(['opened', false]);
  });

  test('counts no failed probe for an order that came while half-open', async () => {
    const { circuit, registry } = await circuitWith(options);
    circuit.trip();
    circuit.probeNow();
    circuit.forceOpen();
    circuit.reset();
    expect((await registry.history())[0]).toMatchObject({ type: 'closed', failedProbes: 0 });
  });

  test('keeps a count of keys in its place once its minute is over', async () => {
    const { circuit, registry } = await circuitWith(options);
    for (let key = 0; key <= 20; key++) await fail(circuit.forKey(key), 2);
    await tick(1000);
    circuit.configure({});
    await tick(60_000);
    expect((await registry.history()).map(({ type }) => type)).toEqual([
      'action',
      'keys',
      ...Array(20).fill('opened'),
    ]);
  });
});

test('the log names the same keys of a flood as the history, and counts the same rest', async () => {
  const { circuit, registry, logs } = await circuitWith(options);
  for (let key = 0; key < 23; key++) await fail(circuit.forKey(key), 2);
  circuit.reset();
  await tick(70_000);
  const listed = Array.from({ length: 20 }, (_, key) => String(key));
  expect(logs).toEqual([
    ...listed.map((key) => expect.stringContaining(`key "${key}", opened`)),
    'warn: Circuit "dep": more than 20 keys had trouble in a minute. More of the kind are only counted.',
    'log: Circuit "dep" was reset.',
    expect.stringContaining(
      'Openings not logged: 3. Limits not logged: 0. The keys include "20", "21", "22".',
    ),
  ]);
  expect((await registry.history()).reverse()).toMatchObject([
    ...listed.map((key) => ({ type: 'opened', key })),
    { type: 'action' },
    { type: 'keys', opened: 3, closed: 3 },
  ]);
});

test("the log names a key that opens just after a line about another's long outage", async () => {
  const { circuit, logs } = await circuitWith(options);
  await fail(circuit.forKey('a'), 2);
  await tick(61_000);
  await fail(circuit.forKey('a'));
  await fail(circuit.forKey('b'), 2);
  expect(logs.slice(1)).toEqual([
    expect.stringContaining('key "a", is still open'),
    expect.stringContaining('key "b", opened'),
  ]);
});
