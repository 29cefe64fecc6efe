import { describe, expect, test } from 'vitest';
import { adaptiveCircuit, expectWithin, failuresToOpen } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, circuitWith, fail, succeed } from '../support/calls.js';
import { httpError, load, server, unavailable } from '../support/load.js';

const stateOf = (circuit) => circuit.snapshot().state;

async function opened(options = {}) {
  const made = await circuitWith({ adaptive: true, ...options });
  await fail(made.circuit, 4, unavailable);
  return made;
}

async function probe(circuit) {
  await tick(circuit.snapshot().retryAfterMs);
  return begin(circuit);
}

describe('opening', () => {
  test('four failures open it, for a moment', async () => {
    const { circuit, events } = await circuitWith({ adaptive: 'true' });
    await succeed(circuit, 50);
    await fail(circuit, 3, unavailable);
    expect(stateOf(circuit)).toBe('closed');
    await fail(circuit, 1, unavailable);
    expect(events).toMatchObject([
      {
        type: 'opened',
        trigger: 'failures-in-a-row',
        reason: '4 failures in a row',
        retryAfterMs: 20,
      },
    ]);
  });

  test('a success makes one failure good, and no more', async () => {
    const { circuit, events } = await circuitWith({ adaptive: true });
    await fail(circuit, 3, unavailable);
    await succeed(circuit);
    await fail(circuit, 1, unavailable);
    expect(stateOf(circuit)).toBe('closed');
    await fail(circuit, 1, unavailable);
    expect(events).toMatchObject([
      { trigger: 'failure-rate', reason: 'more calls are failing than succeeding' },
    ]);
  });

  test('where failures are usual it takes more, even after a closing, until a reset', async () => {
    const { circuit } = await circuitWith({ adaptive: true });
    for (let i = 0; i < 100; i++) await fail(circuit, 1, unavailable).then(() => succeed(circuit));
    expectWithin(await failuresToOpen(circuit), 8, 16);
    await tick(20);
    await succeed(circuit, 3);
    expectWithin(await failuresToOpen(circuit), 8, 16);
    circuit.reset();
    expect(await failuresToOpen(circuit)).toBe(4);
  });

  test('successes that make no failure good do not make failures usual', async () => {
    const { play, circuit } = await adaptiveCircuit();
    await play(`x${'.'.repeat(30)}xxxx`, 0, unavailable);
    expect(circuit.state).toBe('open');
  });

  test('it stays closed where two calls in five fail', async () => {
    const { play, events } = await adaptiveCircuit();
    await play('.x..x.xx..'.repeat(20), 10, unavailable);
    expect(events).toEqual([]);
  });

  test('it takes more 429s than failures', async () => {
    const { play, circuit } = await adaptiveCircuit();
    while (circuit.state === 'closed' && circuit.snapshot().totals.failures < 100) {
      await play('x', 100, httpError(429));
    }
    expectWithin(circuit.snapshot().totals.failures, 10, 30);
  });

  test('a rule that the user names is the only one', async () => {
    const { circuit } = await circuitWith({ adaptive: true });
    await fail(circuit, 3, unavailable);
    circuit.configure({ failureThreshold: 12 });
    await fail(circuit, 8, unavailable);
    expect(stateOf(circuit)).toBe('closed');
    await fail(circuit, 1, unavailable);
    expect(stateOf(circuit)).toBe('open');
  });

  test('configure brings its rule in and takes it out, also after other changes', async () => {
    const { circuit } = await circuitWith({ adaptive: false });
    circuit.configure({ critical: true });
    circuit.configure({ adaptive: true });
    await fail(circuit, 4, unavailable);
    expect(stateOf(circuit)).toBe('open');
    circuit.configure({ adaptive: false });
    expect(circuit.options()).toMatchObject({ failureThreshold: 10, halfOpenMaxCalls: 1 });
  });

  test('a rate that the user names is the only rule', async () => {
    const { circuit } = await circuitWith({ adaptive: true, failureRateThreshold: 50 });
    await fail(circuit, 19, unavailable);
    expect(stateOf(circuit)).toBe('closed');
  });

  test('a burst of 429s does not open it, and nothing but 429s does', async () => {
    const { circuit } = await circuitWith({ adaptive: true });
    const burst = Array.from({ length: 40 }, () => begin(circuit));
    await tick(5);
    for (const call of burst) await call.fail(httpError(429));
    expect(stateOf(circuit)).toBe('closed');
    const { work } = server({ quota: 0 });
    expect(await load(() => circuit.execute(work), 50, 3)).toHaveProperty('CIRCUIT_OPEN');
  });
});

describe('probing', () => {
  test('a wait that the user names is followed exactly, one probe at a time', async () => {
    const { circuit } = await opened({ openDuration: '5s' });
    expect(circuit.snapshot().retryAfterMs).toBe(5000);
    await probe(circuit);
    await tick(4000);
    expect(begin(circuit).started).toBe(false);
  });

  test('a hiccup costs little more than its length', async () => {
    const { circuit } = await circuitWith({ adaptive: true });
    const dep = server({ fails: true });
    await load(() => circuit.execute(dep.work), 100, 0.2);
    dep.fails = false;
    expect((await load(() => circuit.execute(dep.work), 100, 1)).ok).toBeGreaterThanOrEqual(88);
  });

  test('a hung probe holds nothing up, and a late success still counts', async () => {
    const { circuit, events } = await opened();
    const slow = await probe(circuit);
    expect(begin(circuit).started).toBe(false);
    await tick(1000);
    await begin(circuit).fail(unavailable);
    expect(stateOf(circuit)).toBe('open');
    await slow.succeed();
    expect(events.at(-1)).toMatchObject({
      type: 'half-opened',
      trigger: 'probe',
      reason: 'a probe succeeded',
    });
    const next = [begin(circuit), begin(circuit), begin(circuit)];
    expect(next.map(({ started }) => started)).toEqual([true, true, false]);
    await next[0].succeed();
    await next[1].succeed();
    expect(events.at(-1)).toMatchObject({
      type: 'closed',
      reason: '3 probes succeeded',
      failedProbes: 1,
    });
  });

  test('halfOpenMaxCalls caps the overlap', async () => {
    const { circuit } = await opened({ halfOpenMaxCalls: 1 });
    await probe(circuit);
    await tick(5000);
    expect(begin(circuit).started).toBe(false);
  });

  test.each([
    [503, 'half-open'],
    [429, 'closed'],
  ])('after two successes, a %i and one more it is %s', async (status, state) => {
    const { circuit } = await opened();
    await tick(20);
    await succeed(circuit, 2);
    await fail(circuit, 1, httpError(status));
    await (await probe(circuit)).succeed();
    expect(stateOf(circuit)).toBe(state);
  });

  test('a trip lasts as long as without it, and probes from before it decide nothing', async () => {
    const { circuit } = await opened();
    const early = await probe(circuit);
    circuit.trip();
    await early.succeed();
    expect(circuit.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 1000 });
  });

  test('a call with maxWait becomes the probe that overlaps a hung one', async () => {
    const { circuit } = await opened();
    await probe(circuit);
    const waiter = begin(circuit, { maxWait: '10s' });
    expect(waiter.started).toBe(false);
    await tick(100);
    expect(waiter.started).toBe(true);
  });

  test('switched off during an outage, it probes as released', async () => {
    const { circuit } = await opened();
    circuit.configure({ adaptive: false });
    await (await probe(circuit)).fail(unavailable);
    expect(circuit.snapshot().retryAfterMs).toBe(1000);
  });
});
