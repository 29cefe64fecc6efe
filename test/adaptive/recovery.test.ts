import { describe, expect, test } from 'vitest';
import { adaptiveCircuit, against, expectWithin, limitEvents } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { fail, succeed } from '../support/calls.js';
import { unavailable } from '../support/load.js';

async function closeAgain(circuit) {
  await tick(circuit.snapshot().retryAfterMs);
  await succeed(circuit, 3);
  expect(circuit.state).toBe('closed');
}

async function recovered(options = {}) {
  const made = await adaptiveCircuit(options);
  await fail(made.circuit, 4, unavailable);
  await closeAgain(made.circuit);
  return made;
}

describe('after a closing', () => {
  test('no live call is refused', async () => {
    const { events, send } = await recovered();
    expect([send(100).length, limitEvents(events)]).toEqual([100, []]);
  });

  test('a dependency that comes back weak is not knocked over again', async () => {
    const { dep, run, events } = await against({ workers: 10, serviceMs: 100 });
    await run(50, 2);
    dep.fails = true;
    await run(50, 2);
    Object.assign(dep, { fails: false, workers: 2 });
    await run(50, 4);
    events.length = 0;
    expectWithin((await run(50, 5)).ok, 80, 100);
    expect(events.filter(({ type }) => type === 'opened' || type === 'timeout')).toEqual([]);
  });
});
