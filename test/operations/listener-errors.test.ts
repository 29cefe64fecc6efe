import { expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { boom, succeed } from '../support/calls.js';

const circuits = { stock: { timeout: false }, search: { timeout: false } };

test('a listener that throws is logged with the circuit, once for all circuits', async () => {
  const { registry, logs } = await boot({ circuits });
  registry.on('opened', () => Promise.reject(boom));
  registry.get('stock').trip();
  registry.get('search').trip();
  await Promise.resolve();
  expect(logs.filter((line) => line.startsWith('error'))).toEqual([
    `error: A listener for 'opened' threw, and the error was ignored: "Error: boom". ` +
      'The event came from circuit "stock".',
  ]);
});

test('a loop of a listener is logged with the circuit that it calls', async () => {
  const { registry, logs } = await boot({ circuits });
  const search = registry.get('search');
  search.forceOpen();
  registry.on('refused', () => succeed(search));
  await succeed(search);
  await expect
    .poll(() => logs.at(-1))
    .toMatch(/^warn: A listener makes protected calls.* from circuit "search"\.$/);
});
