import { describe, expect, test } from 'vitest';
import { byHand } from '../support/by-hand.js';
import { boom } from '../support/calls.js';
import { httpError } from '../support/load.js';

/** Opened by four failures, of which the first was `age` ms ago. */
async function opened(age = 0) {
  const made = await byHand({ failureThreshold: undefined });
  const wait = () => made.circuit.snapshot().retryAfterMs;
  async function open(ms = 0) {
    await made.play('x', 0, boom);
    made.pass(ms);
    while (made.circuit.state === 'closed') await made.play('x', 0, boom);
  }
  await open(age);
  const probe = (pattern, error: unknown = boom) => made.play(pattern, wait(), error);
  return { ...made, wait, open, probe };
}

describe('the wait for a probe is twice the calls wasted so far', () => {
  test.each([
    [0, 20],
    [1000, (2 * 1000) / 4],
    [600_000, 60_000],
  ])('at first, %d ms into an outage: %d ms', async (age, ms) => {
    expect((await opened(age)).wait()).toBe(ms);
  });

  test('after each failed probe', async () => {
    const { wait, probe } = await opened(1000);
    await probe('x');
    expect(wait()).toBe((2 * 1 * 1500) / 5);
    await probe('x');
    expect(wait()).toBe((2 * 2 * 2100) / 6);
  });

  test('less two for a success, and none for a probe that said nothing', async () => {
    const { wait, probe, play } = await opened(1000);
    for (let i = 0; i < 3; i++) await probe('x');
    await probe('x', new DOMException('gone', 'AbortError'));
    await play('.x', 0, boom);
    expect(wait()).toBe((2 * 3 * 6500) / 10);
  });

  test('but no less than 2% of its age', async () => {
    const { wait, probe, send } = await opened(1000);
    send(200);
    await probe('x');
    expect(wait()).toBe(30);
  });

  test.each([
    ['within a quarter of its length goes on', 874, (2 * 1 * 4374) / 13],
    ['any later is a new one', 875, 20],
  ])('and an outage that is back %s', async (_, ms, expected) => {
    const { wait, probe, play, pass, open } = await opened(1000);
    for (const pattern of 'xx.') await probe(pattern);
    await play('..', 0);
    pass(ms);
    await open();
    expect(wait()).toBe(Math.ceil(expected));
  });

  test('and a relapse keeps what was wasted, unless it was reset', async () => {
    const { wait, probe, play, open, circuit } = await opened(1000);
    for (const pattern of 'xxxxx.') await probe(pattern);
    await play('..', 0);
    await open();
    // Eight probes less twice three successes, and 16 calls in 27,445 ms.
    expect(wait()).toBe(Math.ceil((2 * 2 * 27_445) / 16));
    circuit.reset();
    await open();
    expect(wait()).toBe(20);
  });
});

test('a failed probe takes back a success, but there is no debt of them', async () => {
  const { probe, play, circuit } = await opened();
  for (const pattern of 'xx.x.') await probe(pattern);
  await play('.', 0);
  expect(circuit.state).toBe('half-open');
  await play('.', 0);
  expect(circuit.state).toBe('closed');
});

test('a 429 weighs a quarter of a failure, and those in flight together count once', async () => {
  const { play, circuit, send, pass } = await byHand({ failureThreshold: undefined });
  await play('xxx', 0, boom);
  const together = send(2);
  pass(10);
  for (const call of together) await call.fail(httpError(429));
  await play('x', 0, httpError(429));
  await play('x', 1000, httpError(429));
  expect(circuit.state).toBe('closed');
  await play('x', 1000, httpError(429));
  expect(circuit.state).toBe('open');
});

test('successes that make no failure good do not make failures usual', async () => {
  const { play, circuit } = await byHand({ failureThreshold: undefined });
  await play(`x${'.'.repeat(30)}xxxx`, 0, boom);
  expect(circuit.state).toBe('open');
});
