import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, deferred, fail, succeed } from '../support/calls.js';
import { inScriptedFleet } from '../support/scripted-store.js';

async function probing(lease) {
  const dep = { failureThreshold: 1, successThreshold: 1, openDuration: 100 };
  const { circuit } = await inScriptedFleet(dep, lease);
  await fail(circuit);
  await tick(100);
  return circuit;
}

describe('a probe in a fleet', () => {
  test.each([
    ['granted', true],
    ['granted later', Promise.resolve(true)],
  ])('runs when its lease is %s, and no other call asks for one', async (_, answer) => {
    const lease = vi.fn(() => answer);
    const circuit = await probing(lease);
    expect(await succeed(circuit, 2)).toBe('ok');
    expect([circuit.state, lease.mock.calls.length]).toEqual(['closed', 1]);
  });

  test.each([
    ['denied', false],
    ['denied later', Promise.resolve(false)],
  ])('is refused when its lease is %s, and leaves its place to the next', async (_, answer) => {
    const circuit = await probing(vi.fn(() => true).mockReturnValueOnce(answer as any));
    expect(await succeed(circuit)).toMatchObject({ code: 'CIRCUIT_OPEN' });
    expect(await succeed(circuit)).toBe('ok');
    expect(circuit.snapshot().totals).toMatchObject({ refused: 1, ignored: 0, successes: 1 });
  });

  test.each([true, false])('that has been cancelled ignores a lease of %s', async (answer) => {
    const lease = deferred();
    const circuit = await probing(() => lease.promise);
    const caller = new AbortController();
    const call = begin(circuit, { signal: caller.signal });
    caller.abort('gone');
    lease.resolve(answer);
    await tick();
    expect([await call.outcome, call.started]).toEqual(['gone', false]);
    expect(circuit.snapshot().totals.refused).toBe(1);
  });

  test('is refused if the circuit opens while it waits for its lease', async () => {
    const lease = deferred();
    const circuit = await probing(() => lease.promise);
    const call = begin(circuit);
    circuit.trip();
    lease.resolve(true);
    expect(await call.outcome).toMatchObject({ code: 'CIRCUIT_OPEN' });
  });
});
