import { describe, expect, test, vi } from 'vitest';
import { boot, tick, useFakeTime } from '../support/app.js';
import { begin, boom, circuitWith, succeed } from '../support/calls.js';
import { drain, totalsOf } from '../support/services.js';

async function faulty(dep = {}) {
  useFakeTime();
  const { registry, logs } = await boot({ allowFaults: 'true', circuits: { dep } });
  logs.length = 0;
  return { circuit: registry.get('dep'), registry, logs };
}

describe('inject', () => {
  test('fails attempts without running them, until its time is up', async () => {
    const { circuit, registry, logs } = await faulty({ failureThreshold: 100 });
    circuit.inject({ duration: '1m' }, 'game day');
    const call = begin(circuit);
    expect([await call.outcome, call.started]).toMatchObject([
      { name: 'InjectedFault', message: 'A fault was injected' },
      false,
    ]);
    const until = new Date(Date.now() + 60_000).toISOString();
    await tick(59_999);
    expect(circuit.snapshot()).toMatchObject({
      totals: { failures: 1 },
      fault: { failureRate: 100, delayMs: 0, until },
    });
    expect(await registry.history()).toMatchObject([{ action: 'inject', reason: 'game day' }]);
    expect(logs).toEqual([expect.stringMatching(/^warn: .*fault.*failureRate: 100.*game day/)]);
    await tick(1);
    expect([await succeed(circuit), circuit.snapshot().fault]).toEqual(['ok', undefined]);
  });

  test.each([
    [0.299, boom],
    [0.3, 'ok'],
  ])('fails its share with its error (a draw of %d)', async (draw, outcome) => {
    const { circuit } = await faulty();
    vi.spyOn(Math, 'random').mockReturnValue(draw);
    circuit.inject({ failureRate: '30%', error: boom, duration: 100 });
    expect(await succeed(circuit)).toBe(outcome);
  });

  test('lags inside the timeout', async () => {
    const { circuit } = await faulty({ bulkhead: { maxConcurrent: 2 } });
    circuit.inject({ delay: 100, duration: '1h' });
    const [late, cut] = [begin(circuit), begin(circuit, { timeout: 99 })];
    await tick(99);
    expect([late.started, (await cut.outcome).code]).toEqual([false, 'TIMEOUT']);
    await tick(1);
    expect([await late.succeed(), cut.started, circuit.snapshot().bulkhead?.active]).toEqual([
      'ok',
      false,
      0,
    ]);
  });

  test('reaches streams and keys, or one key alone', async () => {
    const { circuit } = await faulty();
    circuit.forKey('a').inject({ error: 'own', duration: 100 });
    expect(await succeed(circuit.forKey('b'))).toBe('ok');
    circuit.inject({ error: 'all', duration: 100 });
    const heard = await Promise.all(
      ['a', 'b'].map((key) => drain(circuit.forKey(key).stream(async function* () {}))),
    );
    expect(heard.flat().map(({ error }) => error.message)).toEqual(['own', 'all']);
  });

  test.each([(circuit) => circuit.inject(false), (circuit) => circuit.reset()])(
    'is ended by %s, keys included',
    async (end) => {
      const { circuit, logs } = await faulty();
      for (const each of [circuit, circuit.forKey('a')]) each.inject({ duration: 100 });
      end(circuit);
      expect(logs.at(-1)).toMatch(/had its fault ended|was reset/);
      expect([await succeed(circuit), await succeed(circuit.forKey('a'))]).toEqual(['ok', 'ok']);
    },
  );

  test.each([
    [{}, /duration is undefined/],
    [{ duration: '2h' }, /duration is .* at most an hour/],
    [{ duration: 1, failureRate: 0.5 }, /failureRate is 0.5.*50 means half/],
    [true, /fault is true/],
  ])('refuses %j, and changes nothing', async (fault: any, message) => {
    const { circuit, logs } = await faulty();
    expect(() => circuit.inject(fault)).toThrow(message);
    expect([await succeed(circuit), logs]).toEqual(['ok', []]);
  });

  test('holds 1,000 keys at most', async () => {
    const { circuit } = await faulty();
    for (let key = 0; key < 1000; key++) circuit.forKey(key).inject({ duration: 100 });
    expect(() => circuit.forKey('more').inject({ duration: 100 })).toThrow(
      /1000 keys have a fault/,
    );
    await tick(100);
    expect(() => circuit.forKey('more').inject({ duration: 100 })).not.toThrow();
  });

  test('needs allowFaults', async () => {
    const { circuit } = await circuitWith();
    expect(() => circuit.inject({ duration: 100 })).toThrow(/inject\(\) needs allowFaults: true/);
    expect([await succeed(circuit), totalsOf(circuit).failures]).toEqual(['ok', 0]);
  });
});
