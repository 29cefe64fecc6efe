import { describe, expect, test } from 'vitest';
import {
  adaptiveCircuit,
  against,
  expectWithin,
  limitEvents,
  NEVER_OPENS,
  overloaded,
  throttle,
} from '../support/adaptive.js';
import { tick } from '../support/app.js';
import { begin, fail, never, outcomeOf, sleep, succeed } from '../support/calls.js';
import { httpError, unavailable } from '../support/load.js';

const CAN_WAIT = { maxWait: '1h' };
const left = new DOMException('left', 'AbortError');

/** It has a limit on calls in flight, and none is in flight. `room` is how many may go. */
async function limited() {
  const made = await overloaded(NEVER_OPENS);
  await tick(1000);
  return { ...made, room: made.limit().concurrency };
}

/** It has learned a limit of about 5 calls a second. */
async function throttled() {
  const made = await adaptiveCircuit(NEVER_OPENS);
  await throttle(made.circuit, 5);
  return made;
}

test('a burst whose answers get late leaves no limit once it has drained', async () => {
  const { circuit, send, succeedAfter } = await adaptiveCircuit({ timeout: '1s' });
  await succeedAfter(100, 3);
  const calls = [300, 450, 700, 800, 900].map((ms) => circuit.execute(() => sleep(ms)));
  await Promise.all([...calls, tick(1000)]);
  expect(send(20)).toHaveLength(20);
});

test('calls are not late by the time that their nested calls stand in a queue', async () => {
  const { circuit, registry, send, succeedAfter } = await adaptiveCircuit({ timeout: '1s' });
  await succeedAfter(100, 3);
  const inner = registry.getOrCreate('inner');
  inner.forceOpen();
  const work = () => outcomeOf(inner.execute(never, { maxWait: 700 }));
  for (let i = 0; i < 3; i++) await Promise.all([circuit.execute(work), tick(700)]);
  expect(send(20)).toHaveLength(20);
});

describe('a limit on calls in flight', () => {
  test('refuses with no time to come back, and ends when the circuit opens', async () => {
    const { circuit, events, send, room } = await limited();
    expect(send(50)).toHaveLength(room);
    const refusal = await begin(circuit).outcome;
    expect([refusal.code, refusal.retryAfterMs]).toEqual(['THROTTLED', undefined]);
    circuit.trip();
    expect(limitEvents(events)).toMatchObject([
      { trigger: 'lateness' },
      { reason: expect.stringContaining('opened'), refused: circuit.snapshot().totals.refused },
    ]);
  });

  test('holds up no probe', async () => {
    const { circuit, send } = await limited();
    send(50);
    circuit.trip();
    circuit.probeNow();
    expect(send()).toHaveLength(1);
  });

  test('lifts as a call ends, with nobody looking', async () => {
    const { send, events } = await limited();
    const [call] = send(1, { timeout: false });
    await tick(60_000);
    await call.fail(left);
    expect(limitEvents(events).map(({ type }) => type)).toEqual(['limited', 'unlimited']);
  });

  test('gets its slot back once from a stream', async () => {
    const { circuit, send, limit } = await limited();
    async function* source() {
      yield await sleep(550);
    }
    const stream = circuit.stream(source);
    await Promise.all([stream.next(), tick(550)]);
    await stream.next();
    expect(send(50)).toHaveLength(limit().concurrency);
  });

  test('loses no slot to a call that a quota has refused', async () => {
    const { circuit, send, room } = await limited();
    circuit.configure({ rateLimit: { limit: 1, per: '1s' } });
    send(5);
    circuit.configure({ rateLimit: false });
    expect(send(50)).toHaveLength(room - 1);
  });

  test('has no place to share with a call that is nested in another key', async () => {
    const { circuit, send } = await limited();
    send(50);
    const inner = await circuit.forKey('other').execute(() => succeed(circuit));
    expect(inner.code).toBe('THROTTLED');
  });
});

describe('a job beside a limit of calls that cannot wait', () => {
  test('takes only slots that they leave', async () => {
    const { send, room } = await limited();
    send(3);
    expectWithin(send(50, CAN_WAIT).length, 1, room - 3);
  });

  test('goes at their rate while they send nothing', async () => {
    const { circuit, limit } = await throttled();
    const { rate } = limit();
    let sent = 0;
    for (let i = 0; i < 50; i++) void outcomeOf(circuit.execute(() => sent++, CAN_WAIT));
    await tick(4000);
    expectWithin(sent / (4 * rate), 0.7, 1.5);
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
  await fail(circuit, 4, unavailable);
  await tick(20_000);
  expect(send(20, CAN_WAIT)).toHaveLength(8);
});

test("a job's own limit does not stop the retries of calls that cannot wait", async () => {
  const { circuit, send, limit } = await adaptiveCircuit(NEVER_OPENS);
  for (const call of send(8, CAN_WAIT)) await call.fail(unavailable);
  send(3, CAN_WAIT);
  expect(limit()).toBeDefined();
  let attempts = 0;
  const call = circuit.execute(() => (attempts++ ? 'ok' : Promise.reject(httpError(503))), {
    retry: true,
  });
  await Promise.all([call, tick(300)]);
  expect(attempts).toBe(2);
});

test('quick errors that a limit is dealing with do not open the circuit', async () => {
  const { circuit, run, limit } = await against({ workers: 5, queue: 0, serviceMs: 100 });
  const reject = () => fail(circuit, 1, httpError(503));
  await run(100, 3);
  expect(limit()).toBeDefined();
  for (let i = 0; i < 5; i++) await tick(500).then(reject);
  expect(circuit.state).toBe('closed');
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
    await fail(circuit, 4, unavailable);
    expect(events.find(({ type }) => type === 'opened').reason).toBe('4 failures in a row');
  });

  test('is probed no less often for probes that said nothing', async () => {
    const { circuit } = await adaptiveCircuit();
    await fail(circuit, 4, unavailable);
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
      await fail(circuit, 4, unavailable);
      await tick(9000);
      await succeed(circuit);
      await tick(gap);
      expectWithin((await fail(circuit, 5, unavailable)).retryAfterMs, least, most);
    },
  );
});
