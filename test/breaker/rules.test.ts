import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, fail, sleep, succeed } from '../support/calls.js';

/** Plays a pattern such as `'x.x'`: a failure for each x and a success for each dot. */
async function play(circuit, pattern) {
  for (const mark of pattern) await (mark === 'x' ? fail(circuit) : succeed(circuit));
}

async function take(circuit, ms, end = 'succeed') {
  const call = begin(circuit);
  await tick(ms);
  await call[end]();
}

/** The classic machine, with no rule named. */
const byDefault = { adaptive: false };
const rate = { failureRateThreshold: 50, minimumCalls: 4 };
const lastFour = { ...rate, slidingWindow: { type: 'count', size: 4 } };

test.each([
  ['the first call ever fails', byDefault, 'x', 'closed'],
  ['nine in a row by default', byDefault, 'x'.repeat(9), 'closed'],
  ['ten in a row by default', byDefault, 'x'.repeat(10), 'open'],
  ['half of 19 by default', byDefault, 'x.'.repeat(9) + 'x', 'closed'],
  ['half of 20 by default, reached by a success', byDefault, 'x.'.repeat(10), 'open'],
  ['just under half by default', byDefault, '.' + '.x'.repeat(30), 'closed'],
  ['fail, succeed, fail', { failureThreshold: 2 }, 'x.x', 'closed'],
  ['two in a row', { failureThreshold: 2 }, '.xx', 'open'],
  ['fewer than minimumCalls', rate, 'xxx', 'closed'],
  ['a rate below the threshold', rate, '...xx', 'closed'],
  ['a rate at the threshold', rate, '..xx', 'open'],
  ['a rate above the threshold', rate, '.xxx', 'open'],
  ['failures that left the window', lastFour, 'x...x...x...x', 'closed'],
  ['successes that left the window', lastFour, '.'.repeat(50) + 'xx', 'open'],
  ['a small window lowers minimumCalls', { slidingWindow: lastFour.slidingWindow }, 'x.x.', 'open'],
  ['naming the run rule drops the rate rule', { failureThreshold: 50 }, 'x'.repeat(49), 'closed'],
  [
    'naming the rate rule drops the run rule',
    { failureRateThreshold: 90 },
    'x'.repeat(19),
    'closed',
  ],
  ['false leaves the default rate rule', { failureThreshold: false }, 'x'.repeat(20), 'open'],
  ['false switches the run rule off', { failureThreshold: false }, 'x'.repeat(19), 'closed'],
  ['false switches the rate rule off', { failureRateThreshold: false }, 'xx.'.repeat(20), 'closed'],
])('%s', async (_, options, pattern, state) => {
  const { circuit } = await circuitWith(options);
  await play(circuit, pattern);
  expect(circuit.state).toBe(state);
});

test.each([
  [{ failureThreshold: 1 }, 'x', 'failures-in-a-row', '1 failure'],
  [{ failureThreshold: 2 }, 'xx', 'failures-in-a-row', '2 failures in a row'],
  [rate, '.xxx', 'failure-rate', '3 of 4 calls failed (limit 50%)'],
])('an opening says which rule was broken: %j', async (options, pattern, trigger, reason) => {
  const { circuit, events } = await circuitWith(options);
  await play(circuit, pattern);
  expect(events).toMatchObject([{ type: 'opened', from: 'closed', trigger, reason }]);
  expect(circuit.snapshot().reason).toBe(reason);
});

test('ignored calls and refusals enter no window and break no run', async () => {
  const { circuit } = await circuitWith({ failureThreshold: 2 });
  await fail(circuit);
  await fail(circuit, 5, new DOMException('', 'AbortError'));
  await fail(circuit);
  await succeed(circuit, 7);
  expect(circuit.snapshot()).toMatchObject({
    state: 'open',
    window: { calls: 2, failures: 2, slow: 0, failureRate: 100 },
    totals: { successes: 0, failures: 2, ignored: 5, refused: 7 },
  });
});

describe('a time window', () => {
  const options = { ...rate, slidingWindow: { type: 'time', size: '10s' } };

  test('forgets failures an hour old, however long it was idle', async () => {
    const { circuit } = await circuitWith(options);
    await fail(circuit, 3);
    await tick(3_600_000);
    await fail(circuit);
    expect(circuit.snapshot()).toMatchObject({ state: 'closed', window: { calls: 1 } });
  });

  test('lets calls go as they age, up to a twentieth early and never late', async () => {
    const { circuit } = await circuitWith({ ...options, minimumCalls: 99, slowCallDuration: 100 });
    await tick(1000);
    await take(circuit, 101, 'fail');
    await tick(499);
    await succeed(circuit);
    await tick(1);
    await fail(circuit);
    await tick(9499);
    expect(circuit.snapshot().window).toMatchObject({ calls: 3, failures: 2, slow: 1 });
    await tick(1);
    expect(circuit.snapshot().window).toMatchObject({ calls: 1, failures: 1, slow: 0 });
    await tick(500);
    expect(circuit.snapshot().window).toEqual({ calls: 0, failures: 0, slow: 0, failureRate: 0 });
  });

  test('opens on the failures within it', async () => {
    const { circuit } = await circuitWith(options);
    for (const mark of '.x.x') await tick(3000).then(() => play(circuit, mark));
    expect(circuit.state).toBe('open');
  });
});

describe('slow calls', () => {
  const options = { slowCallDuration: '1s', slidingWindow: lastFour.slidingWindow };

  test.each([
    [[1000, 1000, 1000, 1000], 'closed'],
    [[1001, 0, 0, 0, 1001, 0, 0, 0, 1001], 'closed'],
    [[1001, 1001, 1001], 'closed'],
    [[0, 0, 1001, 1001], 'open'],
    [[0, 1001, 1001, 1001], 'open'],
  ])('taking %j ms leave it %s', async (durations, state) => {
    const { circuit } = await circuitWith(options);
    for (const ms of durations) await take(circuit, ms);
    expect(circuit.state).toBe(state);
  });

  test('are slow whether they fail or not', async () => {
    const { circuit, events } = await circuitWith(options);
    await succeed(circuit, 2);
    await take(circuit, 1001, 'fail');
    await take(circuit, 1001);
    expect(events[0]).toMatchObject({
      trigger: 'slow-call-rate',
      reason: '2 of 4 calls were slow (limit 50%)',
      window: { failures: 1, slow: 2 },
    });
  });

  test('stop mattering once the rule is off', async () => {
    const { circuit } = await circuitWith(options);
    for (const ms of [1001, 1001, 1001]) await take(circuit, ms);
    circuit.configure({ slowCallDuration: false });
    await succeed(circuit);
    expect(circuit.state).toBe('closed');
  });

  test('reopen it as probes', async () => {
    const { circuit, events } = await circuitWith({ ...options, openDuration: 10 });
    circuit.trip();
    await tick(10);
    await take(circuit, 1001);
    expect(events.at(-1)).toMatchObject({ type: 'opened', reason: 'a probe was slow' });
  });
});

test.each([
  [2, 'closed'],
  [3, 'open'],
])('%i slow calls of 10 leave a circuit %s, where the limit is 30 in 100', async (slow, state) => {
  const options = { slowCallDuration: 10, slowCallRateThreshold: 30, minimumCalls: 10 };
  const { circuit } = await circuitWith(options);
  const calls = Array.from({ length: 10 }, (_, i) =>
    circuit.execute(() => sleep(i < slow ? 11 : 10)),
  );
  await Promise.all([...calls, tick(11)]);
  expect(circuit.state).toBe(state);
});
