import { loop } from '../support/virtual-loop.js';
import { expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { outcomeOf } from '../support/calls.js';

/** Ten workers behind a queue. Like another process, it works on while our event loop stands still. */
function smallServer() {
  const freeAt: number[] = Array(10).fill(0);
  return () => {
    const doneAt = Math.max(freeAt.shift()!, performance.now()) + 100;
    freeAt.push(doneAt);
    return new Promise((resolve) => setTimeout(resolve, doneAt - performance.now(), 'ok'));
  };
}

test.each([
  [300, 100],
  [1500, 500],
])(
  'a job whose event loop stalls for %d ms after each %d does not swamp its server',
  async (stall, run) => {
    const job = { adaptive: true, timeout: '5s', maxWait: '1h', retry: { attempts: 10 } };
    const { registry } = await boot({ circuits: { job } });
    const circuit = registry.get('job');
    const work = smallServer();
    const outcomes: unknown[] = [];
    for (let item = 0; item < 2000; item++) {
      void outcomeOf(circuit.execute(work)).then((outcome) => outcomes.push(outcome));
    }
    // The server needs 20 s, of which the app is awake for a quarter.
    for (let ms = 0; ms < 100_000 && outcomes.length < 2000; ms += stall + run) {
      await loop.run(run);
      await loop.stall(stall);
    }
    expect(outcomes).toEqual(Array(2000).fill('ok'));
    expect(circuit.snapshot().totals.timeouts).toBeLessThan(100);
  },
);
