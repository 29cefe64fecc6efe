import { CircuitBreakerHealthIndicator, CircuitOpenError } from 'nestjs-circuit-breaker';
import { NEVER } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, boom, circuitWith, fail, succeed } from '../support/calls.js';

const quick = { failureThreshold: 2, openDuration: '10s' };

async function halfOpen(options = {}) {
  const made = await circuitWith({ ...quick, ...options });
  await fail(made.circuit, 2);
  await tick(10_000);
  return made;
}

test('a circuit opens, refuses, probes and closes', async () => {
  const { circuit, events } = await circuitWith(quick);
  expect(await fail(circuit, 2)).toBe(boom);
  await tick(9999);
  const refusal = await succeed(circuit);
  expect(refusal).toBeInstanceOf(CircuitOpenError);
  expect(refusal).toMatchObject({ circuit: 'dep', retryAfterMs: 1, cause: undefined });
  expect(vi.getTimerCount()).toBe(0);
  await tick(1);
  await succeed(circuit, 2);
  expect(circuit.state).toBe('half-open');
  await succeed(circuit);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', window: { calls: 0 } });
  expect(events).toMatchObject([
    { type: 'opened', from: 'closed', retryAfterMs: 10_000 },
    { type: 'refused', reason: 'open' },
    { type: 'half-opened', from: 'open', trigger: 'wait', reason: 'the wait is over' },
    {
      type: 'closed',
      trigger: 'probe',
      reason: '3 probes succeeded',
      durationMs: 10_000,
      refused: 1,
    },
  ]);
});

test('six failures at once open it once, and the sixth does not move the deadline', async () => {
  const { circuit, events } = await circuitWith({ ...quick, failureThreshold: 5 });
  const [sixth, ...five] = Array.from({ length: 6 }, () => begin(circuit));
  await Promise.all(five.map((call) => call.fail()));
  await tick(4000);
  await sixth.fail();
  expect(events).toHaveLength(1);
  expect(circuit.snapshot()).toMatchObject({ retryAfterMs: 6000, totals: { failures: 6 } });
});

describe.each([
  ['succeed', 'ok'],
  ['fail', boom],
])('a call from before the opening that ends late (%s)', (end, outcome) => {
  async function withStraggler() {
    const { circuit } = await circuitWith({ ...quick, failureThreshold: 1, successThreshold: 1 });
    const straggler = begin(circuit);
    await fail(circuit);
    await tick(10_000);
    return { circuit, straggler };
  }

  test('leaves half-open and its probe place alone', async () => {
    const { circuit, straggler } = await withStraggler();
    begin(circuit);
    expect(await straggler[end]()).toBe(outcome);
    expect(circuit.state).toBe('half-open');
    expect(begin(circuit).started).toBe(false);
  });

  test('does not enter the window after closing', async () => {
    const { circuit, straggler } = await withStraggler();
    await succeed(circuit);
    expect(await straggler[end]()).toBe(outcome);
    expect(circuit.snapshot()).toMatchObject({ state: 'closed', window: { calls: 0 } });
  });
});

describe('half-open', () => {
  test('lets halfOpenMaxCalls of 1,000 calls pass, and refuses the rest at once', async () => {
    const { circuit } = await halfOpen({ halfOpenMaxCalls: 3 });
    const calls = Array.from({ length: 1000 }, () => begin(circuit));
    const refusals = await Promise.all(calls.slice(3).map((call) => call.outcome));
    expect(calls.filter((call) => call.started)).toEqual(calls.slice(0, 3));
    expect(new Set(refusals.map((error) => error.retryAfterMs))).toEqual(new Set([0]));
    await calls[1].succeed();
    expect([begin(circuit).started, begin(circuit).started]).toEqual([true, false]);
  });

  test('reopens on a failed probe, though the window holds fewer than minimumCalls', async () => {
    const { circuit, events } = await circuitWith({ failureRateThreshold: 50, openDuration: 10 });
    circuit.trip();
    await tick(10);
    await succeed(circuit, 2);
    await fail(circuit);
    expect(events.at(-1)).toMatchObject({
      type: 'opened',
      trigger: 'probe',
      reason: 'a probe failed',
    });
    await tick(10);
    await succeed(circuit, 2);
    expect(circuit.state).toBe('half-open');
  });

  test.each([
    ['ignored', (circuit) => fail(circuit, 1, new DOMException('', 'AbortError'))],
    [
      'unsubscribed',
      (circuit) =>
        circuit
          .execute$(() => NEVER)
          .subscribe()
          .unsubscribe(),
    ],
    [
      'aborted',
      (circuit) => {
        const caller = new AbortController();
        begin(circuit, { signal: caller.signal });
        caller.abort();
      },
    ],
  ])('gives the place of a probe that is %s to the next call', async (_, probe) => {
    const { circuit, events } = await halfOpen({ successThreshold: 1 });
    await probe(circuit);
    expect(circuit.state).toBe('half-open');
    expect(await succeed(circuit)).toBe('ok');
    expect(events.at(-1)).toMatchObject({ type: 'closed', reason: 'a probe succeeded' });
  });

  test('recovers from a probe that never ends', async () => {
    const { circuit } = await halfOpen();
    begin(circuit);
    await tick(29_999);
    expect(begin(circuit).started).toBe(false);
    await tick(1);
    await succeed(circuit, 3);
    expect(circuit.state).toBe('closed');
  });

  test('recovers when every call takes longer than probeTimeout', async () => {
    const { circuit } = await halfOpen({ probeTimeout: '1s' });
    const probes: any[] = [];
    for (let i = 0; i < 3; i++) await tick(2000).then(() => probes.push(begin(circuit)));
    await tick(2000);
    for (const probe of probes) await probe.succeed();
    expect(circuit.state).toBe('closed');
  });

  test.each([
    ['state', ({ circuit }) => circuit.state],
    ['snapshot', ({ circuit }) => circuit.snapshot().state],
    ['list', ({ registry }) => registry.list()[0].state],
    [
      'health',
      ({ app }) => app.get(CircuitBreakerHealthIndicator).isHealthy('c').c.circuits.dep.state,
    ],
  ])('shows in %s once the wait has passed with no traffic', async (_, read) => {
    expect(read(await halfOpen())).toBe('half-open');
  });

  test('began when the wait ended, not when someone looked', async () => {
    const { circuit } = await halfOpen();
    const deadline = new Date().toISOString();
    await tick(5000);
    expect(circuit.snapshot().since).toBe(deadline);
  });
});

test('after 1,000 refusals and a recovery, it opens as fast as the first time', async () => {
  const { circuit } = await circuitWith({ openDuration: '1s' });
  await fail(circuit, 1010);
  await tick(1000);
  await succeed(circuit, 3);
  await fail(circuit, 9);
  expect(circuit.state).toBe('closed');
  await fail(circuit);
  expect(circuit.state).toBe('open');
});

test.each([3_600_000, -3_600_000])(
  'a step of the wall clock by %d ms changes nothing',
  async (ms) => {
    const { circuit } = await circuitWith(quick);
    await fail(circuit, 2);
    vi.setSystemTime(Date.now() + ms);
    expect(circuit.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 10_000 });
    await tick(10_000);
    expect(circuit.state).toBe('half-open');
  },
);

describe('the wait', () => {
  const wait = (circuit) => circuit.snapshot().retryAfterMs;

  test('grows with each failed probe, up to its max, and starts over after closing', async () => {
    const openDuration = { initial: '1s', max: '20s', factor: 3 };
    const { circuit, events } = await circuitWith({ failureThreshold: 1, openDuration });
    for (const expected of [1000, 3000, 9000, 20_000, 20_000]) {
      await fail(circuit);
      expect(wait(circuit)).toBe(expected);
      await tick(expected);
    }
    await succeed(circuit, 3);
    expect(events.at(-1)).toMatchObject({ failedProbes: 4, durationMs: 53_000 });
    await fail(circuit);
    expect(wait(circuit)).toBe(1000);
  });

  test.each([
    ['a busy circuit', 0, 0, 1000],
    ['a quiet circuit', 20_000, 0, 20_000],
    ['a quiet circuit with the most jitter', 20_000, 1, 16_000],
    ['a very quiet circuit', 3_600_000, 0.5, 60_000],
  ])("is 'auto' for %s", async (_, gap, random, expected) => {
    const { circuit } = await circuitWith({ failureThreshold: 2 });
    vi.spyOn(Math, 'random').mockReturnValue(random);
    await tick(77_000);
    await fail(circuit);
    await tick(gap);
    await fail(circuit);
    expect(wait(circuit)).toBe(expected);
  });

  test("is 'auto' from the whole incident, refused calls included", async () => {
    const { circuit } = await circuitWith({ failureThreshold: 2 });
    vi.spyOn(Math, 'random').mockReturnValue(0);
    await fail(circuit, 2 + 197);
    await tick(40_000);
    await fail(circuit);
    expect(wait(circuit)).toBe(40_000 * Math.sqrt(2 / 200));
  });

  test("is the shortest for an 'auto' circuit that is tripped while healthy", async () => {
    const { circuit } = await circuitWith();
    await tick(50_000);
    circuit.trip();
    expect(wait(circuit)).toBe(1000);
  });
});

describe('a dry run', () => {
  test('opens, probes and closes, and refuses nothing', async () => {
    const { circuit } = await circuitWith({
      ...quick,
      enforce: false,
      bulkhead: { maxConcurrent: 1 },
    });
    await fail(circuit, 2);
    expect(await fail(circuit, 5)).toBe(boom);
    expect(circuit.snapshot()).toMatchObject({ state: 'open', window: { calls: 2 } });
    await tick(10_000);
    const [probe, extra] = [begin(circuit), begin(circuit)];
    expect(await extra.fail()).toBe(boom);
    await probe.succeed();
    await succeed(circuit, 2);
    expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { refused: 0 } });
  });

  test('still obeys forceOpen', async () => {
    const { circuit } = await circuitWith({ enforce: false });
    circuit.forceOpen();
    expect(await succeed(circuit)).toBeInstanceOf(CircuitOpenError);
  });
});
