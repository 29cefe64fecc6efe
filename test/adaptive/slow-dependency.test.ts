import { describe, expect, test } from 'vitest';
import { against, expectWithin, limitEvents } from '../support/adaptive.js';

describe('a dependency that is slow at any load', () => {
  test('and leaps there is let be at its first answer', async () => {
    const { dep, run } = await against({});
    await run(50, 1);
    dep.serviceMs = 800;
    expect((await run(50, 1)).THROTTLED ?? 0).toBeLessThan(15);
    expect(await run(50, 3)).not.toHaveProperty('THROTTLED');
  });

  test.each([
    [20, 650],
    [20, 750],
    [60, 900],
  ])('and creeps there is let be, at %d calls a second and %d ms', async (perSecond, slowest) => {
    const { circuit, dep, run } = await against({});
    for (; dep.serviceMs < slowest; dep.serviceMs += 50) await run(perSecond, 0.5);
    await run(perSecond, 4);
    expect(await run(perSecond, 3)).not.toHaveProperty('THROTTLED');
    expectWithin(circuit.snapshot().totals.refused / perSecond, 0, 3.5);
  });
});

test('a long overload is not taken for a slow dependency', async () => {
  const { run, events } = await against({ workers: 2, serviceMs: 200 });
  await run(15, 5);
  expect(await run(15, 90)).not.toHaveProperty('TIMEOUT');
  expect(limitEvents(events)).toHaveLength(1);
});

test('an overload that comes back is met as well as the first', async () => {
  const { run } = await against({ workers: 2, serviceMs: 100 });
  for (let round = 0; round < 3; round++) {
    await run(5, 15);
    await run(40, 4);
    const counts = await run(40, 3);
    expect(counts).not.toHaveProperty('TIMEOUT');
    expectWithin(counts.ok, 42, 60);
  }
});
