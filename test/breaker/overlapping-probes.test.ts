import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, fail, succeed } from '../support/calls.js';
import { httpError, unavailable } from '../support/load.js';

const started = (circuit, count) =>
  Array.from({ length: count }, () => begin(circuit)).filter((call) => call.started);
const askingFor = (seconds) => httpError(429, { 'retry-after': String(seconds) });

describe('of two probes that may be in flight', () => {
  async function halfOpen() {
    const options = { halfOpenMaxCalls: 2, successThreshold: 5, probeTimeout: '10s' };
    const { circuit } = await circuitWith(options);
    circuit.trip();
    circuit.probeNow();
    return { circuit, probes: started(circuit, 5) };
  }

  test('one that ends makes room for one', async () => {
    const { circuit, probes } = await halfOpen();
    await probes[0].succeed();
    expect([probes.length, started(circuit, 5).length]).toEqual([2, 1]);
  });

  test('two that hang make room for two, at the probeTimeout', async () => {
    const { circuit } = await halfOpen();
    await tick(10_000);
    expect(started(circuit, 5)).toHaveLength(2);
  });
});

describe('while an adaptive circuit is open for a Retry-After of 10 s', () => {
  test.each([
    ['a longer one extends the wait', 30, 30_000],
    ['a shorter one leaves it alone', 5, 10_000],
  ])('%s, from a call or a probe that was in flight', async (_, seconds, ms) => {
    const { circuit } = await circuitWith({ adaptive: true });
    await tick(60_000);
    const early = begin(circuit);
    await fail(circuit, 4, unavailable);
    // A hint is believed for no longer than the outage has lasted.
    for (let second = 0; second < 40; second++)
      await tick(1000).then(() => fail(circuit, 1, unavailable));
    const probes: any[] = [];
    while (probes.length < 2) await tick(100).then(() => probes.push(...started(circuit, 1)));
    await probes[0].fail(askingFor(10));
    await probes[1].fail(askingFor(seconds));
    expect((await begin(circuit).outcome).retryAfterMs).toBe(ms);
    await early.fail(askingFor(seconds + 1));
    expect((await begin(circuit).outcome).retryAfterMs).toBe(Math.max(ms, 1000 * seconds + 1000));
  });
});

test('a call from before the opening reopens a half-open circuit only with a Retry-After', async () => {
  const { circuit, events } = await circuitWith({ adaptive: true });
  const [plain, asking] = started(circuit, 2);
  await fail(circuit, 4, unavailable);
  await tick(5000);
  circuit.probeNow();
  await plain.fail();
  expect(circuit.state).toBe('half-open');
  await asking.fail(askingFor(30));
  expect(events.findLast(({ type }) => type === 'opened')).toMatchObject({
    trigger: 'probe',
    reason: 'the dependency asked for a longer wait',
  });
});

test("an adaptive probe's ignored nested calls do not bring the next probe forward", async () => {
  const waits: number[] = [];
  for (const nestedCalls of [0, 3]) {
    const { circuit } = await circuitWith({ adaptive: true });
    await fail(circuit, 4, unavailable);
    for (let probe = 0; probe < 4; probe++) {
      await tick(1000);
      const work = () =>
        fail(circuit, nestedCalls, new DOMException('left', 'AbortError')).then(() => {
          throw httpError(503);
        });
      await circuit.execute(work).catch(() => {});
      await succeed(circuit, 20 - nestedCalls);
    }
    waits.push((await begin(circuit).outcome).retryAfterMs);
  }
  expect(waits[1] / waits[0]).toBeCloseTo(1, 1);
});
