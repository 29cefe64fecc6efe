import { describe, expect, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import { circuitWith, fail, succeed } from '../support/calls.js';

describe('manual control', () => {
  test('trip opens now and recovers as usual', async () => {
    const { circuit, events } = await circuitWith({ openDuration: '5s' });
    circuit.trip('drill');
    expect(circuit.snapshot()).toMatchObject({
      state: 'open',
      reason: 'drill',
      retryAfterMs: 5000,
    });
    await tick(5000);
    await succeed(circuit, 3);
    expect(events.map(({ type }) => type)).toEqual(['action', 'opened', 'half-opened', 'closed']);
  });

  test('forceOpen holds for any length of time, and against a trip, until reset', async () => {
    const { circuit } = await circuitWith();
    circuit.forceOpen('maintenance');
    circuit.trip();
    await tick(2 ** 40);
    expect(circuit.snapshot()).toMatchObject({
      state: 'open',
      override: 'open',
      reason: 'maintenance',
    });
    expect(await succeed(circuit)).not.toHaveProperty('retryAfterMs');
    circuit.reset();
    expect(await succeed(circuit)).toBe('ok');
    expect(circuit.snapshot()).not.toHaveProperty('override');
  });

  test("a trip of the whole circuit leaves a forced key's reason as it is", async () => {
    const { circuit } = await circuitWith();
    circuit.forKey('a').forceOpen('unpaid');
    circuit.trip('drill');
    expect(circuit.forKey('a').snapshot()).toMatchObject({ override: 'open', reason: 'unpaid' });
  });

  test('forceClosed holds against failures, and reset clears the counters but not the totals', async () => {
    const { circuit } = await circuitWith({ failureThreshold: 2 });
    circuit.forceClosed();
    await fail(circuit, 5);
    circuit.trip();
    expect(circuit.snapshot()).toMatchObject({ state: 'closed', override: 'closed' });
    circuit.reset();
    await fail(circuit);
    expect(circuit.snapshot()).toMatchObject({
      state: 'closed',
      window: { calls: 1 },
      totals: { failures: 6 },
    });
  });

  test('a reason is cut at 500 characters, and one that is no text changes nothing', async () => {
    const { circuit } = await circuitWith();
    expect(() => circuit.forceOpen(5 as any)).toThrow('reason is 5, but must be a text');
    expect(circuit.state).toBe('closed');
    circuit.forceOpen('x'.repeat(501));
    expect(circuit.snapshot().reason).toHaveLength(500);
  });
});

describe('configure', () => {
  test('keeps the state and the window, and drops no rule unasked', async () => {
    const { circuit } = await circuitWith({ adaptive: false });
    await fail(circuit, 9);
    circuit.configure({ failureRateThreshold: 99, timeout: undefined });
    expect(circuit.snapshot().window.calls).toBe(9);
    await fail(circuit);
    circuit.configure({ openDuration: '1h' });
    expect(circuit.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 1000 });
  });

  test('starts a window of another size empty', async () => {
    const { circuit } = await circuitWith();
    await succeed(circuit, 9);
    circuit.configure({ slidingWindow: { type: 'count', size: 2 } });
    await succeed(circuit, 3);
    expect(circuit.snapshot().window.calls).toBe(2);
  });

  test.each([{ timeout: 'soon' }, { minimumCalls: 101, failureRateThreshold: 50 }])(
    'is all or nothing: %j',
    async (bad) => {
      const { circuit, events } = await circuitWith();
      expect(() => circuit.configure({ failureThreshold: 1, ...bad })).toThrow('Circuit "dep"');
      circuit.configure({});
      await fail(circuit);
      expect([circuit.state, events.length]).toEqual(['closed', 1]);
    },
  );
});

describe('the registry', () => {
  test('finds, lists and creates circuits', async () => {
    const { registry } = await boot({
      defaults: { failureThreshold: 1 },
      circuits: { a: {}, b: undefined },
    });
    expect(() => registry.get('c')).toThrow('Circuit "c" is not known. Known circuits: "a", "b".');
    expect(registry.has('c')).toBe(false);
    const made = registry.getOrCreate('c', { openDuration: '7s' });
    expect(registry.getOrCreate('c', { openDuration: '1s' })).toBe(made);
    await fail(made);
    expect(made.snapshot().retryAfterMs).toBeGreaterThan(1000);
    expect(registry.list().map(({ name, state }) => `${name} ${state}`)).toEqual([
      'a closed',
      'b closed',
      'c open',
    ]);
    expect(await registry.synced()).toBe(true);
  });

  test('holds 10,000 circuits at most', async () => {
    const { registry } = await boot();
    for (let i = 0; i < 10_000; i++) registry.getOrCreate(`${i}`);
    expect(() => registry.getOrCreate('more')).toThrow('would exceed 10000 circuits');
  });

  test('gives snapshots and events as plain JSON, with a short summary of the failure', async () => {
    const { circuit, events } = await circuitWith({ failureThreshold: 1 });
    const error = Object.assign(new RangeError('x'.repeat(999)), {
      config: { password: 'secret' },
    });
    await fail(circuit, 2, error);
    circuit.reset();
    const reports = [circuit.snapshot(), ...events];
    expect(JSON.parse(JSON.stringify(reports))).toStrictEqual(reports);
    const at = new Date().toISOString();
    expect(reports[0].lastFailure).toEqual({ name: 'RangeError', message: 'x'.repeat(200), at });
  });

  test('commits the state before listeners hear, and keeps events in order', async () => {
    const { circuit, registry, events } = await circuitWith({ failureThreshold: 1 });
    const seen = vi.fn();
    const stop = registry.on('opened', () => {
      seen(circuit.state);
      circuit.reset();
    });
    await fail(circuit);
    stop();
    await fail(circuit);
    expect(seen.mock.calls).toEqual([['open']]);
    expect(events.map(({ type }) => type)).toEqual(['opened', 'action', 'closed', 'opened']);
  });

  test('completes events$ when the app closes', async () => {
    const { app, registry } = await boot();
    const complete = vi.fn();
    registry.events$.subscribe({ complete });
    await app.close();
    expect(complete).toHaveBeenCalledOnce();
  });
});
