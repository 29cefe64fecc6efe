import { describe, expect, test } from 'vitest';
import { begin, circuitWith, never, outcomeOf, sleep, timed } from '../support/calls.js';

describe('a nested call that waits for a slot which a sibling has borrowed', () => {
  async function siblings(first, firstOptions) {
    const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 1 } });
    const work = () => {
      void outcomeOf(circuit.execute(first, firstOptions));
      void outcomeOf(circuit.execute(() => sleep(first === never ? 0 : 500)));
      return circuit.execute(() => 'ok', { timeout: 300 }).catch(({ name }) => name);
    };
    return timed(circuit.execute(work));
  }

  test('waits for as long as that runs', async () => {
    expect(await siblings(() => sleep(1000), {})).toEqual(['ok', 1500]);
  });

  test('gives up at its own timeout, once that has been cancelled and hangs', async () => {
    expect(await siblings(never, { timeout: 100 })).toEqual(['BulkheadFullError', 400]);
  });

  test('goes on waiting if that has ended by then, and another has the slot', async () => {
    expect(await siblings(() => sleep(200), { timeout: 100 })).toEqual(['ok', 700]);
  });
});

test('a spare slot that a nested call has given back makes no more room in the queue', async () => {
  const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 2, maxQueue: 0 } });
  const inner = () => circuit.execute(() => sleep(10));
  await timed(circuit.execute(() => Promise.all([inner(), inner()])));
  const [, , third] = [begin(circuit), begin(circuit), begin(circuit)];
  expect(await timed(third.outcome)).toMatchObject([{ name: 'BulkheadFullError' }, 0]);
});

test("a dry run's bulkhead counts the calls beyond its limit", async () => {
  const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 1 }, enforce: false });
  for (let i = 0; i < 3; i++) begin(circuit);
  expect(circuit.snapshot().bulkhead).toEqual({ active: 3, queued: 0 });
});

test('a key is kept while work that its caller has called off holds a slot', async () => {
  const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 1 }, maxKeys: 2 });
  const caller = new AbortController();
  begin(circuit.forKey('a'), { signal: caller.signal });
  caller.abort();
  for (const key of ['b', 'c', 'd']) await circuit.forKey(key).execute(() => 'ok');
  expect(begin(circuit.forKey('a')).started).toBe(false);
});
