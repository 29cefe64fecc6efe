import { expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, succeed } from '../support/calls.js';
import { lengthOf } from '../support/length.js';

const work = () => {};

const atFullLength = test.runIf(lengthOf({ short: false, full: true }));

atFullLength('a job of 150,000 is served', async () => {
  const { circuit } = await circuitWith({ maxWait: '1h', bulkhead: { maxConcurrent: 100 } });
  await Promise.all(Array.from({ length: 150_000 }, () => circuit.execute(work)));
  expect(circuit.snapshot().totals).toMatchObject({ successes: 150_000, refused: 0 });
});

atFullLength(
  'the 1,000,001st waiter of a circuit and its keys is refused at once, and told why',
  async () => {
    const { circuit, logs } = await circuitWith({ maxWait: '1h', adaptive: false });
    const keys = [circuit.forKey(0), circuit.forKey(1)];
    circuit.forceOpen();
    const caller = new AbortController();
    begin(circuit, { signal: caller.signal });
    for (let i = 1; i < 1_000_000; i++) void keys[i % 2].execute(work);
    expect(await succeed(circuit)).toMatchObject({
      code: 'CIRCUIT_OPEN',
      message: expect.stringMatching(/1000000 calls are waiting.*maxWait.*in parts/),
    });
    expect(logs).toContainEqual(
      expect.stringMatching(/^warn: Circuit "dep": a call was refused, as 1000000/),
    );
    caller.abort();
    const last = succeed(circuit);
    circuit.reset();
    await tick();
    expect([await last, circuit.snapshot().totals.refused]).toEqual(['ok', 2]);
  },
);
