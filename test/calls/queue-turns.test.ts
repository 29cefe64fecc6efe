import { loop } from '../support/virtual-loop.js';
import { expect, test } from 'vitest';
import { boot } from '../support/app.js';

test('waiters that are freed together leave the event loop its turns', async () => {
  const { registry } = await boot({ circuits: { dep: { maxWait: '1h', adaptive: false } } });
  const circuit = registry.get('dep');
  const readClock = performance.now;
  let busyMs = 0;
  performance.now = () => readClock() + busyMs;
  const started: number[] = [];
  // Each takes 10 ms of the processor to start.
  const work = (n) => () => void ((busyMs += 10), started.push(n));
  circuit.forceOpen();
  const calls = Array.from({ length: 300 }, (_, n) => circuit.forKey(n % 100).execute(work(n)));
  circuit.reset();

  for (let turn = 0; turn < 100; turn++) {
    const before = busyMs;
    await loop.run(turn === 0 ? 0 : 1);
    expect(busyMs - before).toBeLessThan(100);
  }
  expect(new Set(started).size).toBe(300);
  await Promise.all(calls);
});
