import { describe, expect, test } from 'vitest';
import { byHand, shown } from '../support/by-hand.js';
import { httpError } from '../support/load.js';

const aborted = new DOMException('gone', 'AbortError');

/** Calls usually take 250 ms of their second, so they are late after 625 ms. */
async function usual() {
  const made = await byHand({ timeout: 1000 });
  await made.round(1, 250);
  return made;
}

/** Just closed, with a limit that has refused a call. Before that, it had one round of calls. */
async function recovering({ timeout = 1000, load = 1 }: any = {}) {
  const made = await byHand({ timeout, openDuration: 10, successThreshold: 1 });
  const earlier = made.send(load);
  made.pass(200);
  await earlier.pop().succeed();
  for (const call of earlier) await call.fail(aborted);
  made.circuit.trip();
  made.pass(10);
  await made.round(1, 0);
  return { ...made, calls: made.send(2 * load + 2) };
}

describe('a limit comes on when three calls in a row are half-way from usual to their timeout', () => {
  test.each([
    [3, 625, undefined],
    [3, 626, { concurrency: 3 }],
    [2, 999, undefined],
  ])('%d calls after %d ms: %j', async (count, ms, expected) => {
    const { send, pass, limit } = await usual();
    send(count);
    pass(ms);
    expect([send().length, limit()]).toEqual([expected ? 0 : 1, expected]);
  });

  test('but not before it knows what is usual', async () => {
    const { send, pass } = await byHand({ timeout: 1000 });
    send(5);
    pass(999);
    expect(send()).toHaveLength(1);
  });

  test.each([
    ['in good time', 625, 1],
    ['late', 626, 0],
  ])('unless a later one is answered %s', async (_, ms, admitted) => {
    const { send, pass } = await usual();
    const calls = send(4);
    pass(ms);
    await calls[3].succeed();
    pass(10);
    expect(send()).toHaveLength(admitted);
  });

  test.each([
    ['the first succeeds', 0, 200, (call) => call.succeed(), 4],
    ['the second succeeds', 1, 200, (call) => call.succeed(), 5],
    ['the second fails after half the usual time', 1, 125, (call) => call.fail(), 5],
    ['the second fails sooner', 1, 124, (call) => call.fail(), 4],
    ['the first is given up', 0, 200, (call) => call.fail(aborted), 4],
    ['the second is given up', 1, 200, (call) => call.fail(aborted), 4],
    ['the second gets a 429', 1, 200, (call) => call.fail(httpError(429)), 4],
  ])('at the load of the third that is left, when %s', async (_, index, ms, end, concurrency) => {
    const { send, pass, limit } = await usual();
    const calls = send(7);
    pass(ms);
    await end(calls[index]);
    pass(700 - ms);
    send();
    expect(limit()).toEqual({ concurrency });
  });

  test('and a call that was overtaken takes no other with it', async () => {
    const { send, pass } = await usual();
    const [overtaken, quick] = send(5);
    await quick.succeed();
    await overtaken.fail(aborted);
    pass(700);
    expect(send(3)).toHaveLength(2);
  });

  test('calls with no timeout are never late, and teach nothing', async () => {
    const { send, pass } = await usual();
    const calls = send(12, { timeout: false });
    for (const call of calls.slice(0, 8)) await call.succeed();
    send(3);
    pass(625);
    expect(send()).toHaveLength(1);
    pass(1);
    expect(send()).toHaveLength(0);
  });

  test.each([
    ['quicker at once', 1, 50, 8, 560],
    ['slower over 200 rounds', 1, 600, 100, 690],
    ['slower over rounds, and not calls', 10, 600, 10, 645],
  ])('the usual time follows a dependency that gets %s', async (_, load, ms, rounds, late) => {
    const { send, pass, round } = await usual();
    for (let i = 0; i < rounds; i++) await round(load, ms);
    send(3);
    pass(late - 5);
    expect(send()).toHaveLength(1);
    pass(10);
    expect(send()).toHaveLength(0);
  });
});

describe('a limit that came on', () => {
  /** Five calls, of which the third is late by 900 ms. One before them was answered at `at`. */
  async function limited(at) {
    const made = await usual();
    const [early] = made.send();
    made.pass(200);
    const calls = made.send(4);
    made.pass(at - 200);
    await early.succeed();
    made.pass(900 - at);
    made.send();
    return { ...made, calls };
  }

  test.each([
    ['in silence lifts at the first answer', 549, false],
    ['among answers stays', 550, true],
  ])('%s', async (_, at, stays) => {
    const { calls, limit } = await limited(at);
    expect(limit()).toEqual({ concurrency: 4 });
    await calls[0].succeed();
    expect(limit() !== undefined).toBe(stays);
  });

  test('in silence takes the time of that answer for the usual one', async () => {
    const { calls, send, pass } = await limited(300);
    for (const call of calls) await call.succeed();
    send(3);
    pass(850);
    expect(send()).toHaveLength(1);
    pass(1);
    expect(send()).toHaveLength(0);
  });

  test('in silence stays once a call has timed out', async () => {
    const { pass, send, limit } = await usual();
    send();
    pass(200);
    const calls = send(3);
    pass(700);
    send();
    pass(100);
    await calls[0].succeed();
    expect(limit()).toBeDefined();
  });
});

describe('a limit on a queue', () => {
  test.each([
    [1, 2],
    [4, 6],
  ])(
    'restarts at one and a half times the load of %d, and at least two',
    async (load, concurrency) => {
      const { limit, calls } = await recovering({ load });
      expect([limit(), calls.length]).toEqual([{ concurrency }, concurrency]);
    },
  );

  // The usual time is 200 ms, so the aim is 560 ms. The mean of the recent ones moves by an eighth.
  const room = (ms) => 560 / ((ms + 200 + (ms - 200) / 8) / 2);

  test.each([
    [
      'grows by the room that a call had, times its load',
      2,
      300,
      6 + (3 * (room(300) - 1) + 0.1) / 6,
    ],
    ['shrinks towards the load that would meet the aim', 2, 950, 6 + (3 * room(950) - 6 + 0.1) / 6],
    ['grows from a call at full load', 5, 300, 6 + (6 * (room(300) - 1) + 0.1) / 6],
    ['hardly grows when it is ample', 0, 600, 6 + 0.1 / 6],
  ])('%s', async (_, index, ms, expected) => {
    const { limit, calls, pass } = await recovering({ load: 4 });
    pass(ms);
    await calls[index].succeed();
    expect(limit().concurrency).toBe(shown(expected));
  });

  test('with no timeout adds one for each call of a round', async () => {
    const { limit, calls } = await recovering({ load: 4, timeout: false });
    await calls[5].succeed();
    expect(limit().concurrency).toBe(shown(6 + 6.1 / 6));
  });

  test('is cut to 70% of the load that timed out, once in a round', async () => {
    const { limit, calls, pass } = await recovering({ load: 4 });
    for (const call of calls.slice(0, 2)) await call.fail(aborted);
    pass(1000);
    expect(limit().concurrency).toBe(2.1);
  });

  test('is not cut for a call that was lost, as a later one was answered', async () => {
    const { limit, calls, pass } = await recovering({ load: 4 });
    pass(300);
    for (const index of [5, 0]) await calls[index].fail(new Error());
    pass(700);
    expect(limit().concurrency).toBe(6);
  });

  test('has a last place that is in use for its share of the time', async () => {
    const { limit, pass, send, play } = await recovering();
    pass(1000);
    expect(limit().concurrency).toBe(0.7);
    await send()[0].fail(aborted);
    expect((await play('.', 100)).retryAfterMs).toBe(Math.ceil(200 / 0.7 - 100));
    pass(186);
    expect(send(2)).toHaveLength(1);
  });

  test('goes by the last answer alone when calls go one at a time', async () => {
    const { limit, pass, round } = await recovering();
    pass(1000);
    await round(1, 280);
    expect(limit().concurrency).toBe(shown(0.7 + (0.7 * (560 / 280 - 1) + 0.1) / 2));
  });

  test('never falls below one call in ten rounds', async () => {
    const { limit, pass, send } = await recovering();
    for (let i = 0; i < 20; i++) {
      pass(1000);
      send(2);
    }
    expect(limit().concurrency).toBe(0.1);
  });

  test('is not raised by another closing', async () => {
    const { limit, pass, circuit, round, send } = await recovering();
    pass(1000);
    circuit.trip();
    pass(10);
    await round(1, 0);
    expect([send(3).length, limit()]).toEqual([1, { concurrency: 0.7 }]);
  });

  test.each([
    ['5 s', 200, 5000],
    ['20 rounds of calls', 1000, 20 * 300],
  ])('lifts when it has refused nothing for %s', async (_, ms, calm) => {
    const { limit, pass, calls, send } = await recovering({ timeout: '1m' });
    pass(ms);
    send();
    await calls[0].succeed();
    pass(calm);
    expect(limit()).toBeDefined();
    pass(1);
    expect(limit()).toBeUndefined();
  });

  test.each([
    [false, 5000],
    [3000, 8000],
  ])(
    'with a timeout of %s lifts %d ms after the last call went, though it refuses',
    async (timeout, ms) => {
      const { limit, pass, send } = await recovering({ timeout });
      pass(2000);
      expect(send()).toHaveLength(0);
      pass(Math.min(ms, 7000) - 2000);
      expect(limit()).toBeDefined();
      pass(1);
      expect(limit()).toBeUndefined();
    },
  );
});

describe('a limit under which calls are no quicker', () => {
  async function slowed() {
    const made = await recovering({ load: 8 });
    const { send, pass, limit } = made;
    for (const call of made.calls) await call.fail(aborted);
    /** Fills the limit with rounds that take these times in turn. Counts the answers until it lifts. */
    async function answersToLift(...times) {
      let answers = 0;
      for (let rounds = 0; rounds < 20; rounds++) {
        const calls = send(13);
        pass(times[rounds % times.length]);
        for (const call of calls) {
          if (!limit()) await call.fail(aborted);
          else if (++answers) await call.succeed();
        }
        if (!limit()) break;
      }
      return answers;
    }
    /** Whether three calls that have taken this long are late. */
    async function isLate(ms) {
      const calls = send(3);
      pass(ms);
      return calls.length === 3 && send().length === 0;
    }
    return { ...made, answersToLift, isLate };
  }

  test('lifts once two rounds are alike, and their time is then the usual one', async () => {
    const { answersToLift, isLate } = await slowed();
    expect(await answersToLift(800)).toBe(15);
    expect(await isLate(895)).toBe(false);
  });

  test('waits until it has lost a quarter, however slowly', async () => {
    expect(await (await slowed()).answersToLift(600)).toBe(59);
  });

  test('waits for rounds that differ by less than a tenth', async () => {
    expect(await (await slowed()).answersToLift(650, 950, 750, 900, 800, 800)).toBe(23);
  });

  test('must lose far more if it has met its aim before', async () => {
    const { answersToLift, round } = await slowed();
    for (const ms of [550, 550]) await round(12, ms);
    expect(await answersToLift(800)).toBe(28);
  });
});

test.each([
  ['of the same circuit shares its place', (circuit) => circuit, 'ok'],
  ['of another does not', (circuit) => circuit.forKey('other'), 'THROTTLED'],
])('under a full limit, a call that is made from a call %s', async (_, outerOf, outcome) => {
  const { circuit, calls, play } = await recovering();
  const outer = outerOf(circuit);
  if (outer === circuit) await calls[0].fail(aborted);
  const inner = await outer.execute(() => play('.', 0));
  expect(inner.code ?? inner).toBe(outcome);
});

test('the events of a limit say why it came on, and what it refused', async () => {
  const { send, pass, events } = await usual();
  send(3);
  pass(700);
  send();
  expect(events).toMatchObject([
    { type: 'limited', reason: 'calls are nearing their timeout' },
    { type: 'refused', reason: 'adaptive' },
  ]);
});

test.each([
  ['a delay that is named', 10, 1],
  ["a delay of 'auto'", 'auto', 0],
])('where calls are queueing, %s starts %d hedges', async (_, delay, hedges) => {
  const { circuit, send, pass, events } = await byHand({ timeout: 1000 });
  for (let i = 0; i < 20; i++) await circuit.execute(() => 'ok', { hedge: { delay } });
  send(3);
  pass(100);
  send(1, { hedge: { delay } });
  pass(10);
  expect(events.filter(({ type }) => type === 'hedge')).toHaveLength(hedges);
});
