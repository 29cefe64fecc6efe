import { Subject } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, succeed } from '../support/calls.js';
import { totalsOf } from '../support/services.js';

describe('a bulkhead', () => {
  const bulkhead = { maxConcurrent: 1, maxQueue: 2 };

  test('keeps the order of its queue through a change of state', async () => {
    const { circuit } = await circuitWith({ bulkhead });
    const calls = [begin(circuit), begin(circuit), begin(circuit)];
    circuit.reset();
    await calls[0].succeed();
    expect(calls.map(({ started }) => started)).toEqual([true, true, false]);
  });

  test('hands a slot on at once', async () => {
    const { circuit } = await circuitWith({ bulkhead });
    const source = new Subject();
    circuit.execute$(() => source).subscribe();
    const next = begin(circuit);
    source.complete();
    expect(next.started).toBe(true);
  });

  test('keeps its key from eviction while work that has timed out holds a slot', async () => {
    const { circuit } = await circuitWith({ bulkhead, timeout: 10, maxKeys: 2 });
    begin(circuit.forKey('held'));
    await tick(10);
    for (const key of ['free', 'new']) await succeed(circuit.forKey(key));
    expect(circuit.forKey('held').snapshot().bulkhead!.active).toBe(1);
    expect(totalsOf(circuit.forKey('free')).successes).toBe(0);
  });
});
