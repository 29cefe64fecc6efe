import { describe, expect, test } from 'vitest';
import { begin, circuitWith, fail } from '../support/calls.js';
import { httpError } from '../support/load.js';

const left = new DOMException('left', 'AbortError');
const range = (from, to, step = 1) =>
  Array.from({ length: Math.ceil((to - from) / step) }, (_, i) => from + i * step);

/** The state of a circuit once these calls of a batch have failed, in this order. */
async function stateAfter(options, size, failures) {
  const { circuit } = await circuitWith(options);
  const calls = Array.from({ length: size }, () => begin(circuit));
  for (const index of failures) await calls[index].fail(httpError(503));
  return circuit.state;
}

describe('the classic defaults', () => {
  const CLASSIC = { adaptive: false };

  test.each([
    ['the last to fail was sent amid the others', [0, 1, 2, 3, 5, 6, 7, 8, 9, 4], 'open'],
    ['it was sent first', range(0, 10).toReversed(), 'open'],
    ['one call among them has not failed', [...range(0, 9), 10], 'closed'],
  ])('after 10 failures, where %s', async (_, failures, state) => {
    expect(await stateAfter(CLASSIC, 12, failures)).toBe(state);
  });

  test('pass over an ignored call', async () => {
    const { circuit } = await circuitWith(CLASSIC);
    await fail(circuit, 5);
    await fail(circuit, 1, left);
    await fail(circuit, 5);
    expect(circuit.state).toBe('open');
  });
});

describe('an adaptive circuit', () => {
  const ADAPTIVE = { adaptive: true };

  test.each([
    ['four in a row, of which the third is answered last', 10, [0, 1, 3, 2], 'open'],
    ['five around one that is still in flight', 10, [0, 1, 3, 4, 5], 'open'],
    ['four around one that is still in flight', 10, [0, 1, 3, 4], 'closed'],
    ['every other call', 40, range(0, 40, 2), 'closed'],
  ])('after the failure of %s', async (_, size, failures, state) => {
    expect(await stateAfter(ADAPTIVE, size, failures)).toBe(state);
  });

  test.each([
    ['the calls before them', 200, range(0, 150, 3), 160, 'closed'],
    ['the calls after them', 200, range(20, 170, 3), 0, 'closed'],
    ['all calls of a small batch', 100, range(0, 90, 3), 93, 'closed'],
    ['calls far before them', 400, range(0, 150, 3), 300, 'open'],
    ['calls far after them', 400, range(250, 400, 3), 100, 'open'],
  ])('with six failures in a row, and a third of %s', async (_, size, usual, from, state) => {
    expect(await stateAfter(ADAPTIVE, size, [...usual, ...range(from, from + 6)])).toBe(state);
  });

  test('that has seen scattered failures needs no more successes than usual to forget them', async () => {
    const { circuit } = await circuitWith(ADAPTIVE);
    const calls = Array.from({ length: 300 }, () => begin(circuit));
    for (const index of range(0, 100, 10)) await calls[index].fail(httpError(503));
    for (const index of range(1, 5)) await calls[index].succeed();
    for (const index of range(250, 253)) await calls[index].fail(httpError(503));
    await calls[5].succeed();
    await calls[253].fail();
    expect(circuit.state).toBe('closed');
  });
});
