import { describe, expect, test } from 'vitest';
import { adaptiveCircuit, expectWithin } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { fail, outcomeOf, succeed } from '../support/calls.js';
import { unavailable } from '../support/load.js';

/** An outage that has seen so many calls, `gap` ms apart. */
async function outage(calls, gap) {
  const made = await adaptiveCircuit();
  const { circuit } = made;
  const probedAt: number[] = [];
  const work = () => (probedAt.push(performance.now()), Promise.reject(unavailable));
  await fail(circuit, 4, unavailable);
  for (let i = 0; i < calls; i++) await tick(gap).then(() => outcomeOf(circuit.execute(work)));

  const wait = () => circuit.snapshot().retryAfterMs;
  const probe = (pattern, error: unknown = unavailable) => made.play(pattern, wait(), error);
  const gaps = probedAt.slice(1).map((at, index) => at - probedAt[index]);
  return { ...made, wait, probe, gaps };
}

describe('the probes of an outage', () => {
  test.each([
    [100, 100],
    [900, 100],
    [400, 1000],
  ])('of %d calls, %d ms apart, number about the root of that', async (calls, gap) => {
    const { gaps } = await outage(calls, gap);
    expectWithin(gaps.length / Math.sqrt(calls), 0.7, 1.4);
    expectWithin(gaps.at(-1)! / gap / Math.sqrt(calls), 1, 2.5);
  });

  test('are 20 ms apart or more, however hard callers try', async () => {
    const { gaps } = await outage(300, 1);
    expectWithin(Math.min(...gaps), 20, 25);
  });

  test('are a minute apart at most, however few the calls', async () => {
    const { gaps } = await outage(300, 5000);
    expect(Math.max(...gaps)).toBe(60_000);
  });

  test('thin out with its age, even under a flood of calls', async () => {
    const { send, probe, wait } = await outage(10, 1000);
    send(5000);
    await probe('x');
    expectWithin(wait(), 150, 500);
  });

  /** The wait after some probes: `.` succeeds, `x` fails, and `a` is aborted by its caller. */
  async function waitAfter(pattern) {
    const { probe, wait } = await outage(20, 100);
    for (const mark of pattern) {
      await (mark === 'a' ? probe('x', new DOMException('gone', 'AbortError')) : probe(mark));
    }
    return wait();
  }

  test('are put off less by probes that said nothing than by failed ones', async () => {
    expectWithin((await waitAfter('aax')) / (await waitAfter('xxx')), 0.1, 0.8);
  });

  test('come sooner when some succeed', async () => {
    expectWithin((await waitAfter('.x.x')) / (await waitAfter('xxxx')), 0.05, 0.4);
  });
});

describe('an outage that comes back', () => {
  async function waitAfterRelapse(between) {
    const { circuit, probe, wait } = await outage(100, 100);
    await probe('.');
    await succeed(circuit, 2);
    expect(circuit.state).toBe('closed');
    await between(circuit);
    while (circuit.state === 'closed') await fail(circuit, 1, unavailable);
    return wait();
  }

  test('soon is probed as rarely as before', async () => {
    expectWithin(await waitAfterRelapse(() => tick(1000)), 500, 3000);
  });

  test.each([
    ['much later', () => tick(6000)],
    ['after a reset', (circuit) => circuit.reset()],
  ])('%s is a new one, and is probed at once', async (_, between) => {
    expectWithin(await waitAfterRelapse(between), 20, 50);
  });
});

test('a failed probe takes back a success, but there is no debt of them', async () => {
  const { probe, play, circuit } = await outage(0, 0);
  for (const pattern of 'xx.x.') await probe(pattern);
  await play('.', 0);
  expect(circuit.state).toBe('half-open');
  await play('.', 0);
  expect(circuit.state).toBe('closed');
});
