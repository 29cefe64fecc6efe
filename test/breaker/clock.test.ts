import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { boot, tick, useFakeTime } from '../support/app.js';
import { begin, circuitWith, fail, succeed } from '../support/calls.js';

const CLASSIC = { failureThreshold: 1, openDuration: '1m', successThreshold: 1 };

async function inRealTime(options) {
  const { registry } = await boot({ circuits: { dep: options } });
  return registry.get('dep');
}

describe('a clock that steps back', () => {
  it.each([
    ['looks in between', true],
    ['does not look', false],
  ])('keeps the length of a wait when a test turns on fake timers and %s', async (_, looks) => {
    const circuit = await inRealTime(CLASSIC);
    await fail(circuit);
    useFakeTime();
    await tick(59_000);
    if (looks) expect(circuit.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 1000 });
    await tick(1000);
    expect(await succeed(circuit)).toBe('ok');
    expect(circuit.state).toBe('closed');
  });

  it('lets an adaptive circuit probe and close', async () => {
    const circuit = await inRealTime({ adaptive: true });
    await fail(circuit, 30);
    expect(circuit.state).not.toBe('closed');
    useFakeTime();
    await tick(200);
    expect(await succeed(circuit, 5)).toBe('ok');
    expect(circuit.state).toBe('closed');
  });

  it('ends a trip on time, also for a key that is made later', async () => {
    const circuit = await inRealTime(CLASSIC);
    circuit.trip();
    useFakeTime();
    await tick(59_000);
    expect(await succeed(circuit.forKey('early'))).toMatchObject({ retryAfterMs: 1000 });
    await tick(1000);
    expect(await succeed(circuit.forKey('late'))).toBe('ok');
  });

  it('does not wait for a probe that the other clock timed', async () => {
    const circuit = await inRealTime({ ...CLASSIC, halfOpenMaxCalls: 1, probeTimeout: '5s' });
    await fail(circuit);
    circuit.probeNow();
    const probe = begin(circuit);
    onTestFinished(() => probe.succeed());
    useFakeTime();
    await tick(5000);
    expect(await succeed(circuit)).toBe('ok');
  });

  it.each([
    ['real timers come back', () => vi.useRealTimers()],
    ['the fake clock is reset', () => vi.clearAllTimers()],
  ])('lengthens no wait when %s', async (_, stepBack) => {
    const { circuit } = await circuitWith(CLASSIC);
    await tick(86_400_000);
    await fail(circuit);
    stepBack();
    expect(circuit.snapshot().retryAfterMs).toBeLessThanOrEqual(60_000);
  });
});
