import { expect, test, vi } from 'vitest';
import { adminApp } from '../support/admin.js';
import { succeed } from '../support/calls.js';
import { rowsOf } from '../support/incidents.js';

test.each([0, 2000])('a trip that takes %d ms, with a wait of 1 s, lists no key', async (ms) => {
  const app = await adminApp({ dep: { openDuration: '1s' } });
  for (let key = 0; key < 30; key++) await succeed(app.circuit.forKey(key));
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now());
  app.registry.on('action', () => clock.mockReturnValue(performance.now() + ms));
  app.circuit.trip();
  const rows = await rowsOf(app);
  expect(new Set(rows.map(({ key }) => key))).toEqual(new Set([undefined]));
});
