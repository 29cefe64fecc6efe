import { expect, test } from 'vitest';
import { circuitWith } from '../support/calls.js';

test("options() gives a list of windows, which also has its first window's fields", async () => {
  const rateLimit = [
    { limit: 5, per: 1000 },
    { limit: 50, per: 60_000 },
  ];
  const { circuit } = await circuitWith({ rateLimit });
  const given = circuit.options().rateLimit;
  expect(given).toEqual(rateLimit);
  expect(given && [given.limit, given.per]).toEqual([5, 1000]);
});
