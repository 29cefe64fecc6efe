import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, outcomeOf, sleep } from '../support/calls.js';

test('waiters start in the order of their deadlines, whoever leaves meanwhile', async () => {
  const { registry } = await circuitWith();
  const waiters = fc.array(
    fc.record({ hours: fc.integer({ min: 1, max: 5 }), leaves: fc.boolean() }),
    {
      maxLength: 40,
      size: 'max',
    },
  );
  let runs = 0;
  const property = fc.asyncProperty(waiters, async (plans) => {
    const circuit = registry.getOrCreate(`run ${runs++}`);
    const caller = new AbortController();
    const started: number[] = [];
    circuit.forceOpen();
    for (const [index, { hours, leaves }] of plans.entries()) {
      const options = { maxWait: `${hours}h`, signal: leaves ? caller.signal : undefined };
      void outcomeOf(circuit.execute(() => started.push(index), options));
    }
    caller.abort();
    circuit.reset();
    await tick();
    const staying = [...plans.keys()].filter((index) => !plans[index].leaves);
    expect(started).toEqual(staying.toSorted((a, b) => plans[a].hours - plans[b].hours));
  });
  await fc.assert(property, { seed: 20_261_227, numRuns: 50 });
});

test('a snapshot says how many calls wait, for how long and on what', async () => {
  const { circuit } = await circuitWith({ maxWait: '1m', bulkhead: { maxConcurrent: 1 } });
  const calls = ['a', 'a', 'b'].map((key) => begin(circuit.forKey(key)));
  await tick(300);
  begin(circuit.forKey('b'));
  await tick(200);
  expect(circuit.snapshot().waiting).toEqual({ calls: 2, longestMs: 500, reason: 'bulkhead' });
  expect(circuit.forKey('b').snapshot().waiting).toMatchObject({ calls: 1, longestMs: 200 });
  await Promise.all([calls[0].succeed(), calls[2].succeed()]);
  expect(circuit.snapshot()).not.toHaveProperty('waiting');
});

describe.each([0, 5])('beside a backlog under a bulkhead with a queue of %d', (maxQueue) => {
  async function backlog(items, maxConcurrent = 10) {
    const { circuit } = await circuitWith({ bulkhead: { maxConcurrent, maxQueue } });
    const job = { done: 0 };
    for (let i = 0; i < items; i++) {
      const work = () => sleep(90 + (i % 21)).then(() => job.done++);
      void outcomeOf(circuit.execute(work, { maxWait: '1h' }));
    }
    return { circuit, job };
  }

  test.each([
    ['one at a time', 1, 50],
    ['in threes', 3, 300],
  ])('calls that cannot wait are served %s, and it takes the rest', async (_, size, gap) => {
    const { circuit, job } = await backlog(2000);
    const live: Promise<unknown>[] = [];
    while (live.length < 100) {
      await tick(gap);
      for (let i = 0; i < size; i++) live.push(outcomeOf(circuit.execute(() => sleep(100, 'ok'))));
    }
    const seconds = (gap * live.length) / size / 1000;
    expect(job.done).toBeGreaterThan(55 * seconds);
    await tick(30_000);
    const served = (await Promise.all(live)).filter((outcome) => outcome === 'ok');
    expect([served.length >= 95, job.done]).toEqual([true, 2000]);
  });

  test('it uses every slot again once they have stopped', async () => {
    const { circuit } = await backlog(2000);
    for (let i = 0; i < 4; i++) void outcomeOf(circuit.execute(() => sleep(100)));
    await tick(1000);
    expect(circuit.snapshot().bulkhead!.active).toBe(6);
    await tick(10_000);
    expect(circuit.snapshot().bulkhead!.active).toBe(10);
  });

  test('a limit of 1 keeps no room', async () => {
    const { circuit, job } = await backlog(10, 1);
    void outcomeOf(circuit.execute(() => 'ok'));
    await tick(1100);
    expect(job.done).toBe(10);
  });
});
