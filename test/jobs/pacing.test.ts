import { describe, expect, test, vi } from 'vitest';
import { tick } from '../support/app.js';
import { begin, circuitWith, never, outcomeOf, sleep } from '../support/calls.js';
import { httpError, server } from '../support/load.js';

const JOB = { adaptive: true, timeout: '2s', maxWait: '1h', retry: { attempts: 10 } };

const all = (circuit, items, work, options?) =>
  Promise.all(
    Array.from({ length: items }, (_, item) =>
      outcomeOf(circuit.execute(() => work(item), options)),
    ),
  );
const lost = (outcomes) => outcomes.filter((outcome) => outcome !== 'ok').length;

describe('slow start', () => {
  test('doubles the calls in flight in each round, however slow the dependency is', async () => {
    const { circuit, events } = await circuitWith(JOB);
    const work = vi.fn(() => sleep(1700, 'ok'));
    void all(circuit, 1000, work);
    const sent: number[] = [];
    for (let round = 0; round < 6; round++) {
      sent.push(work.mock.calls.length);
      work.mockClear();
      await tick(1700);
    }
    expect(sent[0]).toBeLessThanOrEqual(10);
    expect(sent.slice(1)).toEqual(sent.slice(0, -1).map((count) => 2 * count));
    expect(events.filter(({ type }) => type === 'limited')).toEqual([]);
  });

  test('only delays, so a healthy burst with a short maxWait is served whole', async () => {
    const { circuit } = await circuitWith({ ...JOB, maxWait: 50 });
    const outcomes = all(circuit, 500, () => sleep(300, 'ok'));
    await tick(350);
    expect(lost(await outcomes)).toBe(0);
  });

  test('is not held up for good by first calls that never answer', async () => {
    const { circuit } = await circuitWith({ ...JOB, timeout: false });
    const work = vi.fn((item) => (item < 8 ? never() : sleep(50)));
    void all(circuit, 500, work);
    await tick(15_000);
    expect(work).toHaveBeenCalledTimes(500);
  });

  test('holds a job back in a dry run too, but not a call that cannot wait', async () => {
    const { circuit } = await circuitWith(JOB);
    const job = Array.from({ length: 50 }, () => begin(circuit));
    expect([job[49].started, begin(circuit, { maxWait: false }).started]).toEqual([false, true]);
    circuit.configure({ enforce: false });
    await tick();
    expect(job[49].started).toBe(false);
  });
});

describe("a job's retries", () => {
  test('need no budget', async () => {
    const { circuit } = await circuitWith({ ...JOB, retryBudget: { ratio: 0, burst: 1 } });
    const failed = new Set();
    const outcomes = all(circuit, 500, async (item) => {
      await sleep(20);
      if (item % 5 > 0 || failed.has(item)) return 'ok';
      failed.add(item);
      throw httpError(503);
    });
    await tick(5000);
    expect([lost(await outcomes), circuit.snapshot().totals.retries]).toEqual([0, 100]);
  });

  test.each([
    ['outlast a Retry-After within maxWait', '1h', 'ok'],
    ['end at one beyond it', '30s', expect.objectContaining({ status: 429 })],
  ])('%s', async (_, maxWait, outcome) => {
    const { circuit } = await circuitWith({ ...JOB, maxWait });
    const tooMany = Object.assign(httpError(429), { headers: { 'retry-after': '50' } });
    const outcomes = all(
      circuit,
      1,
      vi.fn().mockRejectedValueOnce(tooMany).mockResolvedValue('ok'),
    );
    await tick(51_000);
    expect(await outcomes).toEqual([outcome]);
  });

  test('keep to a delay that is named', async () => {
    const { circuit, events } = await circuitWith({
      ...JOB,
      retry: { attempts: 10, delay: 300, jitter: false },
    });
    void all(circuit, 100, (item) => (item === 50 ? Promise.reject(new Error()) : sleep(20)));
    await tick(200);
    expect(events.filter(({ type }) => type === 'retry')).toMatchObject([{ delayMs: 300 }]);
  });

  test('of items that always fail hold up no good item', async () => {
    const { circuit } = await circuitWith(JOB);
    const work = (item) => sleep(20, item % 50 ? 'ok' : new Response('', { status: 500 }));
    const outcomes = all(circuit, 500, work);
    await tick(1000);
    expect(circuit.snapshot().totals.successes).toBe(490);
    await tick(3_600_000);
    expect(lost(await outcomes)).toBe(10);
  });
});

test.each([
  ['without retry', 5, false],
  ['with retry', 20, { attempts: 10 }],
])('workers %s go on within a tenth of an outage of 45 s', async (_, workers, retry) => {
  const { circuit } = await circuitWith({ ...JOB, retry });
  const startedAt = performance.now();
  let resumedAt: number | undefined;
  const work = async () => {
    const now = performance.now() - startedAt;
    await sleep(50);
    if (now > 1000 && now < 46_000) throw httpError(503);
    if (now > 1000) resumedAt ??= now;
  };
  for (let worker = 0; worker < workers; worker++) {
    void (async () => {
      while (!resumedAt && performance.now() < startedAt + 50_500)
        await outcomeOf(circuit.execute(work));
    })();
  }
  await tick(50_500);
  expect(resumedAt).toBeLessThanOrEqual(50_500);
});

test('a job that is paced shows its limit, and stays closed', async () => {
  const { circuit, events } = await circuitWith(JOB);
  let inFlight = 0;
  const outcomes = all(circuit, 500, async () => {
    if (inFlight >= 3) throw httpError(503);
    inFlight++;
    return sleep(100, 'ok').finally(() => inFlight--);
  });
  await tick(5000);
  const { limit, waiting } = circuit.snapshot();
  expect([limit, waiting]).toMatchObject([{ concurrency: 3 }, { reason: 'adaptive' }]);
  await tick(30_000);
  expect([lost(await outcomes), circuit.snapshot().limit]).toEqual([0, undefined]);
  const changes = events.filter(({ type }) => ['opened', 'limited', 'unlimited'].includes(type));
  expect(changes).toMatchObject([
    { type: 'limited', trigger: 'shedding' },
    { type: 'unlimited', refused: 0 },
  ]);
});

test('a limit lifts when calls that can wait keep coming, but stay below it', async () => {
  const { circuit } = await circuitWith(JOB);
  const job = all(circuit, 100, server({ quota: 20 }).work);
  await tick(2000);
  expect(circuit.snapshot().limit).toBeDefined();
  for (let call = 0; call < 30; call++)
    await tick(3000).then(() => void all(circuit, 1, () => 'ok'));
  expect([lost(await job), circuit.snapshot().limit]).toEqual([0, undefined]);
});
