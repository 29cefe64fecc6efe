import { describe, expect, test } from 'vitest';
import { boot, tick } from '../support/app.js';
import { circuitWith, fail, succeed } from '../support/calls.js';

const options = { failureThreshold: 2, openDuration: '1s' };

/** Ten minutes of failed probes, with refusals in between, and then a recovery. */
async function longOutage(circuits) {
  for (let second = 0; second < 600; second++) {
    for (const circuit of circuits) await fail(circuit, 3);
    await tick(1000);
  }
  for (const circuit of circuits) await succeed(circuit, 3);
}

describe('the log', () => {
  test('says why a circuit opened and what the outage cost, and adds a line a minute', async () => {
    const { circuit, logs } = await circuitWith(options);
    await longOutage([circuit]);
    expect(logs).toEqual([
      'warn: Circuit "dep" opened: 2 failures in a row. 2 of the last 2 calls failed. Last failure: "Error: boom". No built-in rule knows this error. If it is not the dependency\'s fault, say so in classifyError. Next probe in 1.0 s.',
      ...Array(9).fill(
        expect.stringContaining('warn: Circuit "dep" is still open: a probe failed.'),
      ),
      'log: Circuit "dep" closed after 600.0 s: 3 probes succeeded. Calls refused: 1199.',
    ]);
  });

  test("has a line for each key's opening and closing, and one a minute for all between", async () => {
    const { circuit, logs } = await circuitWith(options);
    await longOutage('abcdefgh'.split('').map((key) => circuit.forKey(key)));
    expect(logs.map((line) => /opened|is still open|closed/.exec(line)![0])).toEqual([
      ...Array(8).fill('opened'),
      ...Array(9).fill('is still open'),
      ...Array(8).fill('closed'),
    ]);
    expect(logs[8]).toContain('Open keys: 8');
    expect(logs.filter((line) => line.includes('No key is open.'))).toEqual([logs.at(-1)]);
  });

  test("has one line per manual action, in which users' text cannot forge another", async () => {
    const { circuit, logs } = await circuitWith();
    circuit.trip();
    circuit.forKey('a\nb').forceOpen('line\nbreak');
    circuit.forceClosed();
    circuit.reset('done');
    circuit.configure({ timeout: '1s' }, 'slow today');
    expect(logs).toEqual([
      'warn: Circuit "dep" was tripped.',
      'warn: Circuit "dep", key "a\\nb", was forced open: "line\\nbreak".',
      'warn: Circuit "dep" was forced closed.',
      'log: Circuit "dep" was reset: "done".',
      'log: Circuit "dep" was configured with { timeout: 1000 }: "slow today".',
    ]);
  });

  test('hints once at the classic circuits that have no timeout', async () => {
    const circuits = { a: {}, b: { timeout: '1s' }, c: { timeout: false }, d: {} };
    expect((await boot({ circuits, defaults: options })).logs).toEqual([
      expect.stringContaining('No timeout is set for "a", "d",'),
    ]);
    expect((await boot({ circuits, defaults: { ...options, timeout: '1s' } })).logs).toEqual([]);
  });
});

describe('the history', () => {
  test('folds failed probes into their incident, and lists actions, newest first', async () => {
    const { circuit, registry } = await circuitWith(options);
    await longOutage([circuit]);
    circuit.configure({ timeout: 500 }, 'tighter');
    circuit.forceOpen('maintenance');
    expect(await registry.history()).toMatchObject([
      { type: 'opened', trigger: 'manual', reason: 'maintenance' },
      { type: 'action', action: 'force-open', reason: 'maintenance' },
      { type: 'action', action: 'configure', reason: 'tighter', options: '{ timeout: 500 }' },
      { type: 'closed', circuit: 'dep', durationMs: 600_000, refused: 1199, failedProbes: 599 },
      {
        type: 'opened',
        reason: '2 failures in a row',
        window: { failures: 2 },
        lastFailure: { message: 'boom' },
      },
    ]);
  });

  test('lists 20 of 1,000 keys and counts the rest in one entry, before and after their minute is over', async () => {
    const { circuit, registry } = await circuitWith(options);
    for (let key = 0; key < 1000; key++) await fail(circuit.forKey(key), 2);
    const expected = [
      { type: 'keys', opened: 980, closed: 0 },
      ...Array.from({ length: 20 }, (_, i) => ({ type: 'opened', key: String(19 - i) })),
    ];
    expect(await registry.history()).toMatchObject(expected);
    await tick(60_000);
    await succeed(circuit.forKey(5), 3);
    expect(await registry.history()).toMatchObject([{ type: 'closed', key: '5' }, ...expected]);
  });

  test('keeps an action through more outages than it can hold', async () => {
    const { circuit, registry } = await circuitWith({ failureThreshold: 1, successThreshold: 1 });
    circuit.configure({ openDuration: '4s' }, 'worth keeping');
    for (let outage = 0; outage < 600; outage++) {
      await fail(circuit);
      await tick(4000);
      await succeed(circuit);
    }
    const all = await registry.history();
    expect([all.length, all.at(-1)]).toMatchObject([1000, { reason: 'worth keeping' }]);
  });

  test('keeps the last 1,000 entries, can be narrowed, and cannot be changed by a reader', async () => {
    const { circuit, registry } = await circuitWith();
    for (let i = 0; i < 1200; i++) (i % 2 ? circuit : registry.getOrCreate('other')).reset(`${i}`);
    const all: any[] = await registry.history();
    expect([all.length, all.at(-1).reason]).toEqual([1000, '200']);
    all[1].reason = 'forged';
    expect(await registry.history({ circuit: 'other', limit: 2 })).toMatchObject([
      { reason: '1198' },
      { reason: '1196' },
    ]);
    await expect(registry.history({ limit: 0 })).rejects.toThrow('history(): limit is 0');
  });
});
