import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, fail, never, outcomeOf } from '../support/calls.js';
import { httpError, unavailable } from '../support/load.js';

const batchOf = (circuit, size) => Array.from({ length: size }, () => begin(circuit));
const startedOf = (calls) => calls.filter(({ started }) => started).length;
const asking = (seconds) =>
  Object.assign(httpError(429), { headers: { 'retry-after': `${seconds}` } });

describe('when every twentieth call of a batch fails before any has succeeded', () => {
  test.each([
    ['the classic defaults', { adaptive: false }, 'closed'],
    ['adaptive', { adaptive: true }, 'closed'],
    ['a named failureThreshold', { failureThreshold: 10 }, 'open'],
    ['a named failureRateThreshold', { failureRateThreshold: 50 }, 'open'],
    ['a named window', { slidingWindow: { type: 'count', size: 100 } }, 'open'],
  ])('a circuit with %s', async (_, options, state) => {
    const { circuit } = await circuitWith(options);
    const calls = batchOf(circuit, 1000);
    for (let i = 0; i < 1000; i += 20) await calls[i].fail(unavailable);
    expect(circuit.state).toBe(state);
  });
});

test.each([{ adaptive: false }, {}])(
  'a batch that fails in any order opens %j',
  async (options) => {
    const { circuit } = await circuitWith(options);
    const calls = batchOf(circuit, 101);
    for (let i = 1; i <= 80; i++) await calls[(i * 37) % 101].fail(unavailable);
    expect(circuit.state).not.toBe('closed');
  },
);

test.each([{ adaptive: false }, {}])(
  'nested calls between those that time out do not keep %j closed',
  async (options) => {
    const { circuit } = await circuitWith({ ...options, timeout: 100 });
    for (let i = 0; i < 12; i++) {
      void outcomeOf(circuit.execute(() => Promise.all(batchOf(circuit, 5).map(never))));
    }
    await tick(100);
    expect(circuit.state).toBe('open');
  },
);

describe('an adaptive opening', () => {
  async function opened(error?) {
    const made = await circuitWith({ adaptive: true });
    while (made.circuit.state === 'closed') await fail(made.circuit, 1, error ?? unavailable);
    return made;
  }

  test('that no call has confirmed for long lets a whole batch through', async () => {
    const { circuit } = await opened();
    await tick(10_100);
    expect(startedOf(batchOf(circuit, 50))).toBe(50);
  });

  test('holds for 10 s, and again once a call of that batch has failed', async () => {
    const { circuit } = await opened();
    await tick(9900);
    const early = batchOf(circuit, 50);
    await early[0].fail(unavailable);
    await tick(20_000);
    await batchOf(circuit, 50)[0].fail(unavailable);
    expect([startedOf(early), startedOf(batchOf(circuit, 50))]).toEqual([1, 0]);
  });

  test('holds for as long again as the outage was seen to last', async () => {
    const { circuit } = await opened();
    for (let second = 0; second < 120; second++)
      await tick(1000).then(() => fail(circuit, 1, unavailable));
    await tick(70_000);
    expect(startedOf(batchOf(circuit, 50))).toBe(1);
  });

  test('is not lengthened by a failure at the end of an earlier batch', async () => {
    const { circuit } = await circuitWith({ adaptive: true });
    await fail(circuit, 1, unavailable);
    await tick(300_000);
    await fail(circuit, 3, unavailable);
    await tick(200_000);
    expect([circuit.state, startedOf(batchOf(circuit, 50))]).toEqual(['half-open', 50]);
  });

  test('by hand does not expire', async () => {
    const { circuit } = await opened();
    circuit.trip();
    await tick(600_000);
    expect(startedOf(batchOf(circuit, 50))).toBe(1);
  });

  test("heeds a 429's Retry-After for no longer than the outage has lasted", async () => {
    const { circuit } = await opened(asking(30));
    const waits: number[] = [];
    for (let probe = 0; probe < 15; probe++) {
      waits.push(circuit.snapshot().retryAfterMs!);
      await tick(waits.at(-1)).then(() => fail(circuit, 1, asking(30)));
    }
    expect(waits[0]).toBeLessThan(1000);
    expect(waits.at(-1)).toBeGreaterThanOrEqual(30_000);
  });
});

test.each([
  ['a burst that cannot wait', { adaptive: true }, 1],
  ['one that can', { adaptive: true, maxWait: 1 }, 0],
])('one log line names maxWait when %s is refused', async (_, options, lines) => {
  const { circuit, logs } = await circuitWith(options);
  for (let burst = 0; burst < 3; burst++) {
    circuit.trip();
    batchOf(circuit, 100);
    await tick(120_000);
  }
  expect(logs.filter((line) => line.includes('give them a maxWait'))).toHaveLength(lines);
});
