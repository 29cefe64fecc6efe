import { expect, test } from 'vitest';
import { circuitWith, fail, succeed } from '../support/calls.js';

test('keys() finds the tenants that are open, and can act on one whose key is hashed', async () => {
  const { circuit } = await circuitWith({ failureThreshold: 1 });
  const long = 'k'.repeat(300);
  expect(circuit.keys()).toEqual([]);
  await succeed(circuit.forKey('well'));
  for (const key of ['sick', long]) await fail(circuit.forKey(key));
  const open = circuit.keys().filter(({ state }) => state === 'open');
  expect(open.map(({ key }) => key)).toEqual(['sick', expect.stringMatching(/^sha256:/)]);
  expect(open[0]).toBe(circuit.forKey('sick'));
  open[1]!.reset();
  expect(circuit.forKey(long).state).toBe('closed');
  expect(circuit.forKey('sick').keys()).toEqual([]);
});

test('keys() leaves out an evicted key, and changes nothing about which goes next', async () => {
  const { circuit } = await circuitWith({ maxKeys: 2 });
  for (const key of 'aba') await succeed(circuit.forKey(key));
  circuit.keys();
  await succeed(circuit.forKey('c'));
  expect(circuit.keys().map(({ key }) => key)).toEqual(['a', 'c']);
});
