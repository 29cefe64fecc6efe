import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { begin, succeed } from '../support/calls.js';

test('calls that are late because our own event loop stood still bring no limit', async () => {
  const { registry } = await boot({ circuits: { dep: { adaptive: true, timeout: '1s' } } });
  const circuit = registry.get('dep');
  await succeed(circuit);
  await sleep(1);
  const waiting = Array.from({ length: 5 }, () => begin(circuit));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
  const next = begin(circuit);
  expect(next.started).toBe(true);
  for (const call of [...waiting, next]) await call.succeed();
});
