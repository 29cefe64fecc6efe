import { expect, test } from 'vitest';
import { circuitWith } from '../support/calls.js';

test('options() gives a list of windows as a plain list', async () => {
  const rateLimit = [
    { limit: 5, per: 1000 },
    { limit: 50, per: 60_000 },
  ];
  const { circuit } = await circuitWith({ rateLimit });
  const given = circuit.options().rateLimit;
  expect(given).toEqual(rateLimit);
  expect(given).not.toHaveProperty('limit');
});
