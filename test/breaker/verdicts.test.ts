import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, fail } from '../support/calls.js';
import { inScriptedFleet } from '../support/scripted-store.js';

describe("the fleet's verdict", () => {
  test.each([
    ['forceClosed', 'open', 'closed'],
    ['forceOpen', 'half-open', 'open'],
    ['forceOpen', 'closed', 'open'],
    ['reset', 'half-open', 'closed'],
    ['reset', 'closed', 'closed'],
    ['reset', 'open', 'open'],
    ['trip', 'half-open', 'half-open'],
    ['trip', 'closed', 'closed'],
  ])('after %s, being %s, leaves a circuit %s', async (action, verdict, state) => {
    const { circuit, follow } = await inScriptedFleet({});
    circuit[action]();
    follow(verdict);
    expect(circuit.state).toBe(state);
  });

  test('reopens a half-open circuit for the time given, and is no failed probe', async () => {
    const openDuration = { initial: 100, max: 1000 };
    const { circuit, follow } = await inScriptedFleet({ failureThreshold: 1, openDuration });
    await fail(circuit);
    await tick(100);
    follow('open', 70);
    expect(circuit.snapshot().retryAfterMs).toBe(70);
    await tick(70);
    await fail(circuit);
    expect(circuit.snapshot().retryAfterMs).toBe(200);
  });

  test('leaves the probes of an adaptive circuit from before it with no say', async () => {
    const { circuit, follow } = await inScriptedFleet({ adaptive: true, successThreshold: 1 });
    await fail(circuit, 4);
    await tick(20);
    const probe = begin(circuit);
    follow('open', 1000);
    await probe.succeed();
    expect(circuit.state).toBe('open');
  });

  test('spaces the probes of an adaptive circuit as if it had sent those that it left to others', async () => {
    async function waitAfterOutage(held) {
      const { circuit, follow } = await inScriptedFleet({ adaptive: true });
      await fail(circuit, 4);
      if (held) follow('open', 20_000);
      for (let i = 0; i < 200; i++) await tick(100).then(() => fail(circuit));
      if (held) follow('open', 0);
      await tick(circuit.snapshot().retryAfterMs);
      await fail(circuit);
      return circuit.snapshot().retryAfterMs!;
    }
    const ratio = (await waitAfterOutage(true)) / (await waitAfterOutage(false));
    expect(Math.abs(ratio - 1)).toBeLessThan(0.25);
  });
});
