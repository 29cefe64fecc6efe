import { expect, test } from 'vitest';
import { circuitWith, fail } from '../support/calls.js';

const coded = (code) => Object.assign(new Error('no'), { code });

test.each([
  ['an error of an unknown client', coded('NO_SUCH_SKU'), true],
  ['a thrown text', 'no', true],
  ['a 503', { status: 503 }, false],
  ['a refused connection', new Error('wrapped', { cause: coded('ECONNREFUSED') }), false],
])('whether the log names classifyError when %s opens a circuit', async (_, error, names) => {
  const { circuit, logs } = await circuitWith({ failureThreshold: 1 });
  for (const each of [circuit.forKey('acme'), circuit]) await fail(each, 1, error);
  const opened = logs.filter((line) => line.includes(' opened: '));
  expect(opened.map((line) => line.includes('classifyError'))).toEqual([names, names]);
});
