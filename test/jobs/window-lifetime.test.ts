import { describe, expect, test } from 'vitest';
import { expectWithin, NEVER_OPENS } from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, fail, never, outcomeOf, succeed } from '../support/calls.js';
import { CAN_WAIT, gapsOf, jobAgainst } from '../support/jobs.js';
import { unavailable } from '../support/load.js';

const healthy = () => ({ ms: 100 });
const hangs = () => ({ ms: Infinity });
const down = () => ({ ms: 10, status: 503 });

/** A job that rejections have limited to 3 calls in flight, and whose answers take `ms`. */
async function limitedToThree(ms) {
  const job = await jobAgainst(() => ({ ms }));
  const calls = Array.from({ length: 3 }, () => begin(job.circuit, CAN_WAIT));
  // The limit shows once it holds a call back.
  for (let i = 0; i < 20 && !job.limit(); i++) {
    const caller = new AbortController();
    const call = begin(job.circuit, { ...CAN_WAIT, signal: caller.signal });
    if (call.started) await call.fail(unavailable);
    else caller.abort();
  }
  await tick(ms);
  for (const call of calls) await call.succeed();
  expect(job.limit()).toEqual({ concurrency: 3 });
  return job;
}

describe('a window', () => {
  test.each([
    [2, 8],
    [10, 21],
  ])('that %d workers use grows to no more than %d', async (workers, size) => {
    const job = await jobAgainst(healthy);
    await job.run(workers, 1000);
    await job.run(0, 100);
    expect(await job.room()).toBe(size);
  });

  test.each([
    [9900, 21],
    [10_200, 8],
  ])('is, %d ms after its last answer, %d', async (ms, size) => {
    const job = await jobAgainst(() => ({ ms: 1000 }));
    await job.run(10, 5000);
    await job.run(0, 1000 + ms);
    expect(await job.room()).toBe(size);
  });

  test('is kept while a call is in flight, however long that takes', async () => {
    const job = await jobAgainst(healthy);
    await job.run(10, 1000);
    await job.run(0, 100);
    begin(job.circuit, CAN_WAIT);
    await tick(20_000);
    expect(await job.room()).toBeGreaterThanOrEqual(20);
  });

  test('is forgotten at a reset', async () => {
    const job = await limitedToThree(100);
    job.circuit.reset();
    expect(await job.room()).toBe(8);
  });

  test('that is limited refuses a call whose maxWait ends, and counts it', async () => {
    const job = await limitedToThree(1000);
    await job.run(4, 0);
    const call = begin(job.circuit, { maxWait: 50 });
    await job.run(0, 50);
    expect(await call.outcome).toMatchObject({ name: 'ThrottledError' });
    expect(job.logs.at(-1)).toMatch(/^warn: .*its maxWait ran out.*longer than the whole job/);
    await tick(15_000);
    expect([job.limit(), job.eventsOf('unlimited')]).toMatchObject([undefined, [{ refused: 1 }]]);
    expect(job.logs.at(-1)).toContain('Calls over the limit: 1.');
  });

  test('that is limited does not blame maxWait for a refusal at shutdown', async () => {
    const job = await limitedToThree(500);
    job.dep.answer = () => ({ ms: 60_000 });
    await job.run(3, 0);
    const call = begin(job.circuit, CAN_WAIT);
    await job.run(0, 0);
    await job.app.close();
    expect(await call.outcome).toMatchObject({ name: 'ThrottledError' });
    expect(job.logs.join()).not.toContain('maxWait');
  });

  test('that is cut late in a long job stays limited', async () => {
    const job = await jobAgainst(() => ({ ms: 1000 }));
    await job.run(2, 100_500);
    await job.run(0, 1000);
    for (let i = 0; i < 4; i++) await begin(job.circuit, CAN_WAIT).fail(unavailable);
    expect(await job.room()).toBe(1);
  });

  test.each([
    [1, 2],
    [5, 5],
    [12, 8],
    [40, 20],
  ])('with a load of %d before an outage starts again from about %d', async (workers, size) => {
    const job = await jobAgainst(healthy, { ...NEVER_OPENS, openDuration: '20s' });
    await job.run(workers, 100 * Math.max(8, 60 / workers));
    await job.run(0, 100);
    job.circuit.trip();
    await tick(20_000);
    while (job.circuit.state !== 'closed') await succeed(job.circuit);
    expectWithin(await job.room(), Math.max(2, size - 1), size);
  });
});

describe('lost calls', () => {
  test.each([
    [50, 400],
    [5, 100],
  ])(
    'that took %d ms let one more go after %d, and each next after twice as long',
    async (ms, gap) => {
      const job = await limitedToThree(ms);
      job.dep.answer = hangs;
      const calls = await job.run(10, 7 * gap);
      expect(gapsOf(calls)).toEqual([0, 0, gap, 2 * gap, 4 * gap]);
    },
  );

  test('let one more go after 10 s if none has ever been answered', async () => {
    const job = await jobAgainst(hangs);
    expect(gapsOf(await job.run(12, 30_000)).slice(7)).toEqual([10_000, 20_000]);
  });

  test('give up their slots once later calls are answered', async () => {
    const job = await limitedToThree(50);
    job.dep.answer = ({ number }) => ({ ms: number <= 2 ? Infinity : 50 });
    await job.run(10, 2000);
    expect((await job.run(10, 500)).length).toBeGreaterThanOrEqual(30);
  });

  test('are not calls that no later one has overtaken', async () => {
    const job = await limitedToThree(10);
    await job.run(2, 500);
    await job.run(0, 10);
    const calls = Array.from({ length: 3 }, () => begin(job.circuit, CAN_WAIT));
    await tick(90);
    await tick(900);
    await calls[0].succeed();
    expect(await job.room()).toBe(1);
  });
});

describe('failures of a job', () => {
  test.each([
    ['open the circuit when they come one at a time', 0, 'open'],
    ['count for less while other calls are in flight', 1, 'closed'],
  ])('%s', async (_, others, state) => {
    const { circuit } = await jobAgainst(healthy, {});
    for (let i = 0; i < others; i++) begin(circuit, CAN_WAIT);
    for (let i = 0; i < 4; i++) await begin(circuit, CAN_WAIT).fail(unavailable);
    expect(circuit.state).toBe(state);
  });

  test.each([
    [400, 'open'],
    [600, 'closed'],
  ])('by timeouts of 1 s, with a last success after %d ms, leave it %s', async (ms, state) => {
    const job = await jobAgainst(() => ({ ms }), { timeout: '1s' });
    await tick(5000);
    void job.circuit.execute(job.work, CAN_WAIT);
    for (let i = 0; i < 5; i++) void outcomeOf(job.circuit.execute(never, CAN_WAIT));
    await tick(1010);
    expect(job.circuit.state).toBe(state);
  });
});

describe('while a job waits out an outage, probes', () => {
  async function probesOf(workers, retry, ms) {
    const job = await jobAgainst(down, { retry, successThreshold: 1 });
    const calls = await job.run(workers, ms);
    const gaps = gapsOf(calls);
    return gaps.map((gap, i) => ({ gap, age: calls[i].at }));
  }

  test.each([
    [5, false],
    [20, { attempts: 10, jitter: false }],
  ])('of %d workers with retry %j come within 9% of its age, or 500 ms', async (workers, retry) => {
    const probes = await probesOf(workers, retry, 60_000);
    const old = probes.filter(({ age }) => age > 10_000);
    const young = probes.filter(({ age }) => age > 2000 && age < 5000);
    expect(Math.min(old.length, young.length)).toBeGreaterThan(3);
    for (const { gap, age } of old) expectWithin(gap / age, 0.08, 0.1);
    for (const { gap } of young) expectWithin(gap, 350, 520);
  });

  test('are so few that one call with 30 attempts outlasts 5 minutes', async () => {
    const job = await jobAgainst(({ at }) => (at < 300_000 ? down() : healthy()), {});
    const retry = { attempts: 30, delay: 1, maxDelay: 1 };
    const call = job.circuit.execute(job.work, { ...CAN_WAIT, retry });
    await tick(400_000);
    await call;
    expectWithin(job.dep.calls.length, 20, 30);
  });
});

describe('the hint to give a batch a maxWait', () => {
  test.each([
    ['comes once for a large burst', 'trip', 100, 0, 1],
    ['does not come for a small one', 'trip', 10, 0, 0],
    ['does not come for steady requests', 'trip', 100, 1, 0],
    ['does not come while the circuit is forced open', 'forceOpen', 100, 0, 0],
  ])('%s', async (_, action, calls, gap, lines) => {
    const { circuit, logs } = await jobAgainst(healthy, { openDuration: '1h' });
    circuit[action]();
    for (let round = 0; round < 2; round++) {
      for (let i = 0; i < calls; i++) await fail(circuit).then(() => tick(gap));
      await tick(120_000);
    }
    expect(logs.filter((line) => /made at once.*give them a maxWait/.test(line))).toHaveLength(
      lines,
    );
  });
});
