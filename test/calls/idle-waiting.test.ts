import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith } from '../support/calls.js';

describe.each([
  ['a fixed wait', { openDuration: 100 }],
  ['the default wait', {}],
  ['adaptive', { adaptive: true }],
])('half-open with %s, and the bulkhead held by a hung attempt, a call with maxWait', (_, rule) => {
  async function waitingCall() {
    const options = { bulkhead: { maxConcurrent: 1 }, failureThreshold: 1, ...rule };
    const { circuit } = await circuitWith(options);
    const hung = begin(circuit, { timeout: 100 });
    await tick(5000);
    expect(circuit.state).toBe('half-open');
    const timers = vi.spyOn(globalThis, 'setTimeout');
    // Restored any later than the fake timers, the spy would put their setTimeout back.
    onTestFinished(() => void vi.restoreAllMocks());
    const waiter = begin(circuit, { maxWait: '10s' });
    return { hung, waiter, timers };
  }

  test('does not poll', async () => {
    const { waiter, timers } = await waitingCall();
    await tick(10_000);
    const count = timers.mock.calls.length;
    expect((await waiter.outcome).code).toBe('BULKHEAD_FULL');
    expect(count).toBeLessThanOrEqual(5);
  });

  test('starts as soon as the slot is free', async () => {
    const { hung, waiter } = await waitingCall();
    await tick(2345);
    expect(waiter.started).toBe(false);
    await hung.succeed();
    await tick();
    expect(waiter.started).toBe(true);
  });
});
