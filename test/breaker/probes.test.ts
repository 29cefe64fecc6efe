import { describe, expect, test, vi } from 'vitest';
import { boot, tick } from '../support/app.js';
import { begin, circuitWith, fail, succeed } from '../support/calls.js';
import { httpError, unavailable } from '../support/load.js';

async function halfOpen(options = {}) {
  const made = await circuitWith({ failureThreshold: 1, openDuration: 100, ...options });
  await fail(made.circuit);
  await tick(100);
  return made;
}

describe('a probe', () => {
  test('that is slow and says nothing leaves the circuit half-open', async () => {
    const { circuit } = await halfOpen({ slowCallDuration: 10 });
    const probe = begin(circuit);
    await tick(20);
    await probe.fail(new DOMException('gone', 'AbortError'));
    expect(circuit.state).toBe('half-open');
  });

  test('that hangs gives its place to a waiting call at probeTimeout', async () => {
    const { circuit } = await halfOpen({ probeTimeout: 500 });
    begin(circuit);
    await tick(100);
    const waiter = begin(circuit, { maxWait: '1m' });
    const before = performance.now();
    await vi.advanceTimersToNextTimerAsync();
    expect([waiter.started, performance.now() - before]).toEqual([true, 400]);
  });

  test('is no call that a dry run lets through', async () => {
    const { circuit } = await halfOpen({ enforce: false, successThreshold: 1 });
    const [probe, other] = [begin(circuit), begin(circuit)];
    await other.succeed();
    expect(circuit.state).toBe('half-open');
    await probe.succeed();
    expect(circuit.state).toBe('closed');
  });
});

describe('an adaptive probe that is overtaken', () => {
  async function overtaken(options = {}) {
    const made = await circuitWith({ adaptive: true, ...options });
    await fail(made.circuit, 4, unavailable);
    await tick(20);
    const slow = begin(made.circuit);
    await tick(1000);
    return { ...made, slow };
  }

  test('by a failure does not put off the next probe when it fails too', async () => {
    const { circuit, slow, events } = await overtaken();
    await fail(circuit);
    const told = events.length;
    await slow.fail(new Error('late'));
    expect(events).toHaveLength(told);
  });

  test('by a Retry-After does not end that wait when it succeeds', async () => {
    const { circuit, slow } = await overtaken();
    await fail(circuit, 1, httpError(429, { 'retry-after': '1' }));
    await slow.succeed();
    expect(circuit.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 1000 });
  });

  test('by a closing has no say in the next outage', async () => {
    const { circuit, slow } = await overtaken({ successThreshold: 1 });
    await succeed(circuit);
    await fail(circuit, 4, unavailable);
    await slow.succeed();
    expect(circuit.state).toBe('open');
  });
});

test('a count window forgets its oldest call, be that failed or slow', async () => {
  const slidingWindow = { type: 'count', size: 3 };
  const rules = { failureRateThreshold: 100, slowCallDuration: 10, slowCallRateThreshold: 100 };
  const { circuit } = await circuitWith({ slidingWindow, ...rules });
  await fail(circuit);
  const slow = begin(circuit);
  await tick(20);
  await slow.succeed();
  await succeed(circuit, 2);
  expect(circuit.snapshot().window).toMatchObject({ calls: 3, failures: 0, slow: 1 });
  await succeed(circuit);
  expect(circuit.snapshot().window).toMatchObject({ calls: 3, failures: 0, slow: 0 });
});

test('a healthy classic call with no timeout reads the clock only as it starts', async () => {
  const { registry } = await boot({ circuits: { dep: { failureThreshold: 10 } } });
  const now = vi.spyOn(performance, 'now');
  await succeed(registry.get('dep'));
  expect(now).toHaveBeenCalledTimes(1);
});
