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
