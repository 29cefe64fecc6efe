// One tenant's calls always fail, on a circuit with no options and no key.
import { describe, expect, test } from 'vitest';
import { circuitWith, outcomeOf, sleep } from '../support/calls.js';
import { httpError, load, unevenGaps } from '../support/load.js';

describe.each([
  ['is over its quota', () => httpError(429)],
  ['hits a bug', () => new TypeError('x is not a function')],
])('the others are served beside a tenant that %s', (_, errorOf) => {
  test.each([
    ['calls in a tight loop', 1, 0, 20],
    ['makes ten calls at once', 10, 0, 2000],
    ['makes ten calls in quick succession', 10, 8, 2000],
    ['makes five calls, one after the other', 5, 30, 1000],
    ['makes thirty calls in a row', 30, 10, 3000],
  ])('and %s', async (_how, calls, apartMs, everyMs) => {
    const { circuit } = await circuitWith();
    const failing = () => sleep(15).then(() => Promise.reject(errorOf()));
    const timer = setInterval(() => {
      for (let i = 0; i < calls; i++) {
        setTimeout(() => void outcomeOf(circuit.execute(failing)), i * apartMs);
      }
    }, everyMs);
    const request = () => circuit.execute(() => sleep(100, 'ok'));
    const { ok, THROTTLED = 0, CIRCUIT_OPEN = 0 } = await load(request, 10, 40, unevenGaps());
    clearInterval(timer);
    expect(ok / (ok + THROTTLED + CIRCUIT_OPEN)).toBeGreaterThanOrEqual(0.97);
  });
});

describe.each([
  [10, 0, 10],
  [10, 8, 10],
  [30, 10, 10],
  [30, 0, 3],
])('bursts of %d 500s, %d ms apart, beside %d good calls a second', (calls, ms, perSecond) => {
  const failing = () => sleep(15).then(() => Promise.reject(httpError(500)));

  async function afterBursts() {
    const { circuit, events } = await circuitWith();
    const timer = setInterval(() => {
      for (let i = 0; i < calls; i++) {
        setTimeout(() => void outcomeOf(circuit.execute(failing)), i * ms);
      }
    }, 3000);
    await load(() => circuit.execute(() => sleep(100, 'ok')), perSecond, 50, unevenGaps());
    clearInterval(timer);
    return { circuit, closings: events.filter(({ type }) => type === 'closed').length };
  }

  // A known fault: a burst that fails in one instant is given no length, so each opens the circuit.
  test('open the circuit only once', { fails: ms === 0 }, async () => {
    expect((await afterBursts()).closings).toBeLessThanOrEqual(1);
  });

  test('do not hide an outage', async () => {
    const { circuit } = await afterBursts();
    expect(await load(() => circuit.execute(failing), 50, 2)).toHaveProperty('CIRCUIT_OPEN');
  });
});

test('the others are served beside a page whose thirty calls time out', async () => {
  const { circuit } = await circuitWith();
  const hanging = () => sleep(5000).then(() => Promise.reject(httpError(504)));
  const timer = setInterval(() => {
    for (let i = 0; i < 30; i++) void outcomeOf(circuit.execute(hanging));
  }, 4000);
  const request = () => circuit.execute(() => sleep(80, 'ok'));
  const { ok, THROTTLED = 0, CIRCUIT_OPEN = 0 } = await load(request, 8, 50, unevenGaps());
  clearInterval(timer);
  expect(ok / (ok + THROTTLED + CIRCUIT_OPEN)).toBeGreaterThanOrEqual(0.97);
});

test('beside requests that succeed, the last tries of bad items do not go one by one', async () => {
  const { circuit } = await circuitWith();
  const bad = () => sleep(100).then(() => Promise.reject(httpError(500)));
  let unfinished = 200;
  for (let item = 0; item < 200; item++) {
    const work = item < 100 ? () => sleep(100) : bad;
    const call = circuit.execute(work, { maxWait: '1h', retry: { attempts: 10 } });
    void outcomeOf(call).then(() => unfinished--);
  }
  // One by one, their thousand attempts would take 100 s.
  await load(() => circuit.execute(() => sleep(100, 'ok')), 5, 70, unevenGaps());
  expect(unfinished).toBe(0);
});
