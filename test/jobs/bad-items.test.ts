import { describe, expect, test } from 'vitest';
import { tick } from '../support/app.js';
import { circuitWith, outcomeOf, sleep } from '../support/calls.js';
import { CAN_WAIT } from '../support/jobs.js';
import { httpError, load } from '../support/load.js';

/** Starts all items at once. `tried` lists them in the order of their attempts. */
function importOf(circuit, items, errorFor, retry: object = { attempts: 5 }) {
  const tried: number[] = [];
  const outcomes: unknown[] = [];
  async function work(item, attempt) {
    tried.push(item);
    await sleep(20);
    const error = errorFor(item, attempt);
    if (error) throw error;
    return 'ok';
  }
  for (let item = 0; item < items; item++) {
    const call = circuit.execute(({ attempt }) => work(item, attempt), { ...CAN_WAIT, retry });
    void outcomeOf(call).then((outcome) => (outcomes[item] = outcome));
  }
  return { tried, served: () => outcomes.filter((outcome) => outcome === 'ok').length };
}

describe.each([
  ['a TypeError', new TypeError('bad row')],
  ['a 500', httpError(500)],
  ['a 429', httpError(429, { 'retry-after': '10' })],
])('bad rows that meet %s', (_, error) => {
  test.each([
    ['a busy app', 20, 200],
    ['a quiet app', 0.2, 200],
    ['a quiet app, with no good row', 0.2, 400],
  ])('cost no good row, and no live call of %s', async (_app, perSecond, bad) => {
    const { circuit } = await circuitWith();
    const live = () => circuit.execute(() => sleep(10, 'ok'));
    await load(live, perSecond, 5);
    const job = importOf(circuit, 400, (item) => item < bad && error);
    expect(await load(live, perSecond, 60)).toEqual({ ok: 60 * perSecond });
    await tick(600_000);
    expect(job.served()).toBe(400 - bad);
  });
});

describe('the order of waiters', () => {
  const inOrder = (count) => Array.from({ length: count }, (_, item) => item);
  const AT_ONCE = { attempts: 2, delay: 0 };
  const firstFail = (count) => (item, attempt) => item < count && attempt === 1 && httpError(500);

  test('is that of their coming while no call fails', async () => {
    const { circuit } = await circuitWith();
    const { tried } = importOf(circuit, 200, () => undefined);
    await tick(1000);
    expect(tried).toEqual(inOrder(200));
  });

  test('puts an item that has failed behind those that have not', async () => {
    const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 2 } });
    const { tried } = importOf(circuit, 30, firstFail(1), AT_ONCE);
    await tick(1000);
    expect(tried).toEqual([...inOrder(30), 0]);
  });

  test('is left for items from all over the queue in a run of failures', async () => {
    const { circuit } = await circuitWith();
    const { tried } = importOf(circuit, 1000, () => httpError(500));
    await tick(30_000);
    expect(circuit.state).not.toBe('closed');
    expect(Math.max(...tried)).toBeGreaterThan(500);
    expect(new Set(tried).size).toBe(tried.length);
  });

  test.each([{ bulkhead: { maxConcurrent: 1 } }, { adaptive: false }])(
    'stays through a run of failures with %j',
    async (options) => {
      const { circuit } = await circuitWith({ bulkhead: { maxConcurrent: 2 }, ...options });
      const { tried, served } = importOf(circuit, 50, firstFail(8), { attempts: 1 });
      await tick(60_000);
      expect([tried, served()]).toEqual([inOrder(50), 42]);
    },
  );
});
