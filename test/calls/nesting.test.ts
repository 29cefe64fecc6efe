import { NEVER } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, deferred, outcomeOf, sleep, succeed } from '../support/calls.js';
import { totalsOf } from '../support/services.js';

const slots = (maxConcurrent, maxQueue = 0) =>
  circuitWith({ bulkhead: { maxConcurrent, maxQueue, queueTimeout: 50 } });
const load = (circuit) => circuit.snapshot().bulkhead;
const IDLE = { active: 0, queued: 0 };

describe('calls that a call makes on its own circuit', () => {
  test.each([1, 5])(
    'keep to a bulkhead of %d, use all of it, and are never refused',
    async (limit) => {
      const { circuit } = await slots(limit);
      const seen = { now: 0, most: 0 };
      const leaf = async () => {
        seen.most = Math.max(seen.most, ++seen.now);
        await sleep(10);
        seen.now--;
      };
      const all = circuit.execute(() =>
        Promise.all(Array.from({ length: 500 }, () => circuit.execute(leaf))),
      );
      await tick(5000 / limit);
      expect([seen.most, totalsOf(circuit).successes, load(circuit)]).toEqual([limit, 501, IDLE]);
      await all;
    },
  );

  test('leave the queue to other calls', async () => {
    const { circuit } = await slots(1, 1);
    let inner: any[] = [];
    void circuit.execute(() =>
      Promise.all((inner = [1, 2, 3].map(() => begin(circuit))).map((call) => call.outcome)),
    );
    const [queued, refused] = [begin(circuit), begin(circuit)];
    expect([load(circuit), (await refused.outcome).code]).toEqual([
      { active: 1, queued: 3 },
      'BULKHEAD_FULL',
    ]);
    for (const call of inner) await call.succeed();
    await tick();
    expect([queued.started, begin(circuit).started, (await succeed(circuit)).code]).toEqual([
      true,
      false,
      'BULKHEAD_FULL',
    ]);
  });

  test('keep the slot when the call that lent it ends first', async () => {
    const { circuit } = await slots(1);
    const inner = await circuit.execute(() => [begin(circuit), begin(circuit)]);
    expect([inner[1].started, load(circuit)]).toEqual([false, { active: 1, queued: 1 }]);
    await inner[0].succeed();
    await inner[1].succeed();
    expect(load(circuit)).toEqual(IDLE);
  });

  test('borrow from further out when the call between has ended', async () => {
    const { circuit } = await slots(1);
    const leaf = () => circuit.execute(() => sleep(10, 'ok'));
    const all = circuit.execute(async () =>
      Promise.all(await circuit.execute(() => [leaf(), leaf(), leaf()])),
    );
    await tick(30);
    expect([await all, load(circuit)]).toEqual([['ok', 'ok', 'ok'], IDLE]);
  });

  test('borrow a slot that is free again, when the call between had one of its own', async () => {
    const { circuit } = await slots(2);
    const gate = deferred();
    let leaves: any[] = [];
    void circuit.execute(async () => {
      const sibling = begin(circuit);
      void circuit.execute(() => ((leaves = [begin(circuit), begin(circuit)]), gate.promise));
      await sibling.succeed();
      await sleep(100);
    });
    await tick();
    expect(leaves.map(({ started }) => started)).toEqual([true, false]);
    gate.resolve();
    await tick();
    expect([leaves[1].started, load(circuit)]).toEqual([true, { active: 2, queued: 0 }]);
  });

  test('can clean up in the slot of a call that has timed out', async () => {
    const { circuit } = await slots(1);
    let cleanUp: any;
    const work = () => circuit.execute(() => sleep(200)).catch(() => (cleanUp = succeed(circuit)));
    void outcomeOf(circuit.execute(work, { timeout: 100 }));
    await tick(200);
    expect([await cleanUp, load(circuit)]).toEqual(['ok', IDLE]);
  });
});

describe('none starts of the queued calls that are cancelled together', () => {
  test.each(['one signal', 'many signals', 'unsubscribing'])('by %s', async (how) => {
    const { circuit } = await slots(2, 100);
    const work = vi.fn(() => NEVER);
    const shared = new AbortController();
    const cancels = Array.from({ length: 20 }, () => {
      const caller = how === 'one signal' ? shared : new AbortController();
      const subscription = circuit
        .execute$(work, { signal: caller.signal })
        .subscribe({ error() {} });
      return () => (how === 'unsubscribing' ? subscription.unsubscribe() : caller.abort());
    });
    const last = begin(circuit);
    for (const cancel of cancels) cancel();
    await tick();
    expect([work.mock.calls.length, last.started]).toEqual([2, true]);
    expect(totalsOf(circuit)).toMatchObject({ ignored: 2, refused: 18 });
  });

  test('by a signal whose other listener frees a slot first', async () => {
    const { circuit } = await slots(1, 1);
    const caller = new AbortController();
    caller.signal.addEventListener('abort', () =>
      circuit.configure({ bulkhead: { maxConcurrent: 2 } }),
    );
    const [, queued] = [begin(circuit), begin(circuit, { signal: caller.signal })];
    caller.abort('gone');
    expect([await queued.outcome, queued.started, load(circuit).active]).toEqual([
      'gone',
      false,
      1,
    ]);
  });

  test('by the timeout of the call that made them', async () => {
    const { circuit } = await slots(2);
    const work = vi.fn(() => NEVER);
    const fanOut = () => (
      Array.from({ length: 20 }, () => circuit.execute$(work).subscribe({ error() {} })),
      NEVER
    );
    circuit.execute$(fanOut, { timeout: 10 }).subscribe({ error() {} });
    await tick(10);
    expect([work.mock.calls.length, load(circuit)]).toEqual([2, IDLE]);
  });
});

test("calls that are made for a nested stream's items do not wait for it to end", async () => {
  const { circuit } = await slots(1);
  const rows = () =>
    circuit.stream(async function* () {
      yield* [1, 2];
    });
  const seen = { now: 0, most: 0, updates: 0 };
  const update = () =>
    circuit.execute(async () => {
      seen.most = Math.max(seen.most, ++seen.now);
      await sleep(1);
      seen.now--;
      seen.updates++;
    });
  void circuit.execute(async () => {
    for await (const _ of rows())
      for await (const __ of rows()) await Promise.all([update(), update()]);
  });
  await tick(10);
  expect([seen, load(circuit)]).toEqual([{ now: 0, most: 1, updates: 8 }, IDLE]);
});
