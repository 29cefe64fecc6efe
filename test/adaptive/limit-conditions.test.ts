import { describe, expect, test } from 'vitest';
import {
  adaptiveCircuit,
  against,
  expectWithin,
  limitEvents,
  NEVER_OPENS,
} from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, fail, never, outcomeOf, sleep, succeed } from '../support/calls.js';
import { httpError } from '../support/load.js';

const CAN_WAIT = { maxWait: '1h' };
const left = new DOMException('left', 'AbortError');

/** Its calls have a timeout of 1 s, and have so far taken `usual` ms. */
async function usuallyTaking(usual, options = {}) {
  const made = await adaptiveCircuit({ timeout: '1s', ...NEVER_OPENS, ...options });
  await tick(60_000);
  await made.succeedAfter(usual, 3);
  const together = (count, ms) => {
    const calls = Array.from({ length: count }, () => made.circuit.execute(() => sleep(ms)));
    return Promise.all([...calls.map(outcomeOf), tick(ms)]);
  };
  return { ...made, together };
}

/** It has just closed after an outage, with a limit of two calls in flight. */
async function justClosed(options = {}) {
  const made = await usuallyTaking(100, options);
  made.circuit.trip();
  made.circuit.probeNow();
  while (made.circuit.state !== 'closed') await succeed(made.circuit);
  return made;
}

/** Calls that hang have brought a limit of 3 in flight, and have then been called off. */
async function limitedByLateness() {
  const made = await usuallyTaking(100);
  const calls = made.send(3);
  await tick(700);
  made.send();
  for (const call of calls) await call.fail(left);
  return made;
}

/** It has learned a limit of about 5 calls a second. */
async function throttled() {
  const made = await adaptiveCircuit(NEVER_OPENS);
  await made.play('.x.x.x.x', 100, httpError(429));
  return made;
}

describe('three late answers', () => {
  test.each([
    ['in turn bring a limit, even some timeouts later', 4500, 1],
    ['in turn are forgotten after a long pause', 5100, 20],
  ])('%s', async (_, pause, admitted) => {
    const { succeedAfter, send } = await usuallyTaking(100);
    await succeedAfter(700, 3);
    await tick(pause);
    expect(send(20)).toHaveLength(admitted);
  });

  test('together are a burst, which is forgotten once it has drained', async () => {
    const { circuit, send } = await usuallyTaking(100);
    const calls = [300, 450, 700, 800, 900].map((ms) => circuit.execute(() => sleep(ms)));
    await Promise.all([...calls, tick(1000)]);
    expect(send(20)).toHaveLength(20);
  });

  test('do not add up with one from long ago', async () => {
    const { succeedAfter, send } = await usuallyTaking(100);
    await succeedAfter(700);
    await tick(6000);
    await succeedAfter(700, 2);
    expect(send(20)).toHaveLength(20);
  });

  test('are not late by the time that a nested call has stood in a queue', async () => {
    const { circuit, registry, send } = await usuallyTaking(100);
    const inner = registry.getOrCreate('inner');
    inner.forceOpen();
    const work = () => outcomeOf(inner.execute(never, { maxWait: 700 }));
    for (let i = 0; i < 3; i++) await Promise.all([circuit.execute(work), tick(700)]);
    expect(send(20)).toHaveLength(20);
  });

  test('are no longer late once that has long been usual', async () => {
    const { succeedAfter, send } = await usuallyTaking(10);
    await succeedAfter(480, 250);
    await succeedAfter(620, 3);
    expect(send(20)).toHaveLength(20);
  });
});

describe('a pool whose answers get late', () => {
  /** How many of a burst go, while four calls have been in flight for `ms`. */
  async function admittedAfter({ send }, ms) {
    send(4);
    await tick(ms);
    return send(20).length;
  }

  test.each([
    ['at a leap is let be', 100, [700], 20],
    ['at a leap from a slow start is let be too', 500, [700], 20],
    ['by a smaller step is limited', 100, [330], 0],
    ['bit by bit is limited', 100, [340, 340, 340, 700], 0],
  ])('%s', async (_, usual, times, admitted) => {
    const made = await usuallyTaking(usual);
    for (const ms of times) await made.together(4, ms);
    expect(await admittedAfter(made, usual > 100 ? 800 : 620)).toBe(admitted);
  });

  test('is limited after a single slow call, which is no leap', async () => {
    const made = await usuallyTaking(100);
    await made.together(1, 500);
    expect(await admittedAfter(made, 620)).toBe(0);
  });

  test('is limited if calls went on coming meanwhile, as they would into a queue', async () => {
    const made = await usuallyTaking(100);
    const [first] = made.send();
    await tick(100);
    const [second] = made.send();
    await tick(400);
    await first.succeed();
    await second.fail(left);
    expect(await admittedAfter(made, 620)).toBe(0);
  });

  test('is limited if the leap was that of an error', async () => {
    const made = await usuallyTaking(100);
    const calls = made.send(2);
    await tick(500);
    for (const call of calls) await call.fail();
    await made.succeedAfter(400);
    expect(await admittedAfter(made, 620)).toBe(0);
  });
});

describe('a limit on calls in flight', () => {
  test('says why it has come on, and why it has ended', async () => {
    const { circuit, events, send } = await limitedByLateness();
    const [, , , refused] = [...send(3), begin(circuit)];
    expect((await refused.outcome).retryAfterMs).toBeUndefined();
    begin(circuit, CAN_WAIT);
    circuit.trip();
    expect(limitEvents(events)).toMatchObject([
      { trigger: 'lateness', reason: 'calls are nearing their timeout' },
      { reason: 'the circuit opened', refused: 2 },
    ]);
    const reasons = events.filter(({ type }) => type === 'refused').map(({ reason }) => reason);
    expect(reasons).toEqual(['adaptive', 'adaptive']);
  });

  test('holds up no probe', async () => {
    const { circuit, send } = await limitedByLateness();
    send(3);
    circuit.trip();
    circuit.probeNow();
    expect(send()).toHaveLength(1);
  });

  test('of 1.4 has a second slot for 40% of the time', async () => {
    const { circuit, send, limit } = await justClosed();
    await send(2)[0].fail(left);
    await tick(1000);
    const [, second, ...more] = send(3);
    expect([more, limit()]).toEqual([[], { concurrency: 1.4 }]);
    await tick(100);
    await second.fail(left);
    expectWithin((await begin(circuit).outcome).retryAfterMs, 150, 151);
    await tick(151);
    expect(send(2)).toHaveLength(1);
  });

  test('is not lowered by the timeout of a call that a later one has overtaken', async () => {
    const { send, limit } = await justClosed();
    const [, second] = send(3);
    await tick(100);
    await second.succeed();
    const before = limit();
    await tick(900);
    expect(limit()).toEqual(before);
  });

  test('does not grow while calls use little of it', async () => {
    const { send, succeedAfter, limit } = await justClosed();
    await Promise.all(send(3).map((call) => call.succeed()));
    await succeedAfter(100, 40);
    expectWithin(limit().concurrency, 10, 250);
    const before = limit().concurrency;
    await succeedAfter(100, 5);
    expectWithin(limit().concurrency, before, before + 0.1);
  });

  test('lifts as a call ends, with nobody looking', async () => {
    const { send, events } = await justClosed({ timeout: '1m' });
    const [call] = send(3);
    await tick(6000);
    await call.fail(left);
    expect(limitEvents(events).map(({ type }) => type)).toEqual(['limited', 'unlimited']);
  });

  test('does not follow an opening that none of its own calls has confirmed', async () => {
    const { circuit, send } = await adaptiveCircuit({ timeout: '1s' });
    await fail(circuit, 4);
    await tick(20_000);
    await Promise.all(send(10).map((call) => call.succeed()));
    expect(circuit.state).toBe('closed');
    expect(send(20)).toHaveLength(20);
  });

  test('gets its slot back once from a stream', async () => {
    const { circuit, send, limit } = await justClosed();
    async function* source() {
      yield await sleep(550);
    }
    const stream = circuit.stream(source);
    await Promise.all([stream.next(), tick(550)]);
    await stream.next();
    expect(send(10)).toHaveLength(Math.ceil(limit().concurrency));
  });

  test('gets back the slot of a call that a quota has refused', async () => {
    const { circuit, send } = await justClosed();
    circuit.configure({ rateLimit: { limit: 1, per: '1s' } });
    send(5);
    circuit.configure({ rateLimit: false });
    expect(send(5)).toHaveLength(1);
  });
});

describe('a job beside a limit of calls that cannot wait', () => {
  test('takes only the slots that they leave', async () => {
    const { send, circuit } = await limitedByLateness();
    send(1);
    expect(send(8, CAN_WAIT)).toHaveLength(2);
    expect(circuit.snapshot().limit).toEqual({ concurrency: 3 });
  });

  test('is not held to their limit after an outage, from which it recovers by itself', async () => {
    const { send, events } = await justClosed();
    expect(send(20, CAN_WAIT)).toHaveLength(8);
    expect(limitEvents(events)).toEqual([]);
  });

  test('goes at their rate while they send nothing', async () => {
    const { circuit, limit } = await throttled();
    const { rate } = limit();
    let sent = 0;
    for (let i = 0; i < 50; i++) void outcomeOf(circuit.execute(() => sent++, CAN_WAIT));
    await tick(4000);
    expectWithin(sent, 4 * rate - 3, 4 * rate);
  });

  test('leaves them a turn at any time', async () => {
    const { circuit, send } = await throttled();
    for (let i = 0; i < 50; i++) void outcomeOf(circuit.execute(() => 'ok', CAN_WAIT));
    for (let i = 0; i < 5; i++) {
      await tick(710);
      expect(send()).toHaveLength(1);
    }
  });

  test('is not slowed by a stray 429 from before it began', async () => {
    const { circuit, send } = await adaptiveCircuit();
    await fail(circuit, 1, httpError(429));
    expect(send(20, CAN_WAIT)).toHaveLength(8);
  });
});

test('a job that comes after an opening has expired starts slowly, and not as one probe', async () => {
  const { circuit, send } = await adaptiveCircuit();
  await fail(circuit, 4);
  await tick(20_000);
  expect(send(20, CAN_WAIT)).toHaveLength(8);
});

test('a limit from quick errors is told at once, before it has refused a call', async () => {
  const { circuit, events } = await usuallyTaking(100);
  const rejected = () => outcomeOf(circuit.execute(() => Promise.reject(httpError(503))));
  await Promise.all(Array.from({ length: 12 }, rejected));
  expect(limitEvents(events)).toMatchObject([{ trigger: 'shedding' }]);
});

test("a job's own limit does not stop the retries of calls that cannot wait", async () => {
  const { circuit, send, limit } = await adaptiveCircuit(NEVER_OPENS);
  for (const call of send(8, CAN_WAIT)) await call.fail();
  send(3, CAN_WAIT);
  expect(limit()).toBeDefined();
  let attempts = 0;
  const call = circuit.execute(() => (attempts++ ? 'ok' : Promise.reject(httpError(503))), {
    retry: true,
  });
  await Promise.all([call, tick(300)]);
  expect(attempts).toBe(2);
});

test('a call with no timeout does not change what is usual for those that have one', async () => {
  const { circuit, succeedAfter, send } = await usuallyTaking(500);
  for (let i = 0; i < 20; i++) await circuit.execute(() => 'ok', { timeout: false });
  await succeedAfter(650, 3);
  expect(send(20)).toHaveLength(20);
});

test('quick errors that a limit is dealing with do not open the circuit', async () => {
  const { circuit, succeedAfter, limit } = await adaptiveCircuit();
  const reject = () => fail(circuit, 1, httpError(503));
  while (!limit()) await succeedAfter(100).then(reject);
  for (let i = 0; i < 5; i++) await tick(500).then(reject);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { refused: 0 } });
});

test('429s that come after adaptive has been switched off bring no limit', async () => {
  const { circuit, send, events } = await adaptiveCircuit();
  const calls = send(6);
  circuit.configure({ adaptive: false });
  for (const call of calls) await call.fail(httpError(429));
  expect(limitEvents(events)).toEqual([]);
});

test('a refusal by a learned rate has the reason adaptive', async () => {
  const { send, events } = await throttled();
  send(10);
  expect(events.findLast(({ type }) => type === 'refused').reason).toBe('adaptive');
});

test("an 'auto' hedge starts on a circuit with no timeout, which sees no queue", async () => {
  const { circuit } = await adaptiveCircuit({ bulkhead: { maxConcurrent: 5 } });
  const options = { hedge: { delay: 'auto' } };
  for (let i = 0; i < 20; i++) await circuit.execute(() => 'ok', options);
  const call = circuit.execute(({ attempt }) => (attempt > 1 ? 'hedge' : never()), options);
  await tick(10);
  expect(await call).toBe('hedge');
});

describe('an outage', () => {
  test('that four failures have shown says so', async () => {
    const { circuit, events } = await adaptiveCircuit();
    await fail(circuit, 4);
    expect(events.find(({ type }) => type === 'opened').reason).toBe('4 failures in a row');
  });

  test('is probed no less often for probes that said nothing', async () => {
    const { circuit } = await adaptiveCircuit();
    await fail(circuit, 4);
    for (const error of [left, left, left, httpError(503)]) {
      await tick(1000).then(() => fail(circuit, 1, error));
    }
    expectWithin((await begin(circuit).outcome).retryAfterMs, 800, 1200);
  });

  test.each([
    [1000, 400, 1e6],
    [5000, 20, 100],
  ])(
    '%d ms after one of 9 s has ended is first probed after %d ms or more',
    async (gap, least, most) => {
      const { circuit } = await adaptiveCircuit({ successThreshold: 1 });
      await tick(60_000);
      await fail(circuit, 4);
      await tick(9000);
      await succeed(circuit);
      await tick(gap);
      expectWithin((await fail(circuit, 5)).retryAfterMs, least, most);
    },
  );
});

describe('a dependency that has been found slow at any load, and then gets slower still', () => {
  /** The lowest limit in each of the two periods, with `calm` seconds between them. */
  async function lowestLimits(calm) {
    const { dep, run, limit, events } = await against({ serviceMs: 100 }, NEVER_OPENS);
    async function creepTo(ms) {
      let lowest = Infinity;
      const ended = limitEvents(events).length + 2;
      while (limitEvents(events).length < ended) {
        dep.serviceMs = Math.min(ms, dep.serviceMs + 50);
        await run(20, 0.25);
        lowest = Math.min(lowest, limit()?.concurrency ?? Infinity);
      }
      return lowest;
    }
    await run(20, 1);
    const first = await creepTo(650);
    await run(20, calm);
    return [first, await creepTo(900)];
  }

  test.each([
    ['soon is cut deeper, since the finding may have been wrong', 8, 0.4, 0.8],
    ['much later is not', 20, 1.2, 2.2],
  ])('%s', async (_, calm, least, most) => {
    const [first, second] = await lowestLimits(calm);
    expectWithin(second / first, least, most);
  });
});
