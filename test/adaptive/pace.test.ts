import { describe, expect, test } from 'vitest';
import { byHand, shown } from '../support/by-hand.js';
import { httpError } from '../support/load.js';

const tooMany = httpError(429);
const comeBackIn = (seconds) => httpError(429, { 'retry-after': String(seconds) });

/** Four 429s in a row are taken for four in five, so the pace is a fifth of the rate. */
async function paced(gap = 10) {
  const made = await byHand();
  await made.play('xxxx', gap, tooMany);
  /** Plays a pattern over and over, slowly enough to be let through, until the pace comes or goes. */
  async function roundsToChange(pattern) {
    const was = !!made.limit();
    let rounds = 0;
    for (; !!made.limit() === was && rounds < 40; rounds++) await made.play(pattern, 200, tooMany);
    return rounds;
  }
  return { ...made, roundsToChange };
}

describe('a pace starts at the rate that was accepted', () => {
  test.each([
    ['xxx', 10, undefined],
    ['xxxx', 10, 20],
    ['....x.x.x.x', 10, shown((100 * 3) / 7)],
    ['x...........x.x.x.x', 10, shown((100 * 3) / 7)],
    ['x.........'.repeat(8), 10, undefined],
    // A longer pause than 5 s is idleness.
    ['xxxx', 60_000, 0.04],
  ])('%s, with a call every %d ms: %s a second', async (pattern, gap, rate) => {
    const { play, limit } = await byHand();
    await play(pattern, gap, tooMany);
    expect(limit()).toEqual(rate && { rate });
  });

  test('over about the last 64 calls', async () => {
    const { play, limit } = await byHand();
    await play('.'.repeat(70), 100);
    await play('xxxx', 10, tooMany);
    expect(limit().rate).toBe(shown(200 / (10 + 90 * (63 / 64) ** 4)));
  });

  test('and takes three 429s if no call is sent between them', async () => {
    const { send, limit, pass } = await byHand();
    const calls = [1, 2, 3].flatMap(() => (pass(10), send()));
    for (const call of calls) await call.fail(tooMany);
    expect(limit()).toEqual({ rate: 25 });
  });
});

describe('a pace', () => {
  test('says when the next call may go', async () => {
    const { play } = await byHand();
    await play('x.x.x.x', 10, tooMany);
    // A turn takes 70 / 3 ms.
    expect(await play('.', 0)).toMatchObject({ code: 'THROTTLED', retryAfterMs: 24 });
    expect(await play('.', 20)).toMatchObject({ retryAfterMs: 4 });
    expect(await play('.', 10)).toBe('ok');
    expect(await play('.', 0)).toMatchObject({ retryAfterMs: 17 });
  });

  test.each([
    [3, 13],
    [100, 2],
  ])('keeps unused turns for 200 ms, and at least two (%d ms: %d)', async (gap, turns) => {
    const { send, pass } = await paced(gap);
    pass(4000);
    expect(send(50).length).toBe(turns);
  });

  test('yields 7% to a 429, but not to one from before it came on', async () => {
    const { send, pass, play, limit } = await byHand();
    const calls = [1, 2, 3, 4, 5].flatMap(() => (pass(10), send()));
    for (const call of calls) await call.fail(tooMany);
    expect(limit()).toEqual({ rate: 40 });
    await play('x', 100, tooMany);
    expect(limit()).toEqual({ rate: shown(40 * 0.93) });
  });

  test('stands still for a Retry-After, learns nothing meanwhile, and then lets one call go', async () => {
    const { send, pass, play, limit } = await paced();
    pass(1000);
    const [first, second] = send(2);
    await first.fail(comeBackIn(8));
    await second.fail(comeBackIn(2));
    expect(limit()).toEqual({ rate: shown(20 * 0.93) });
    expect(await play('.', 6000)).toMatchObject({ retryAfterMs: 2000 });
    pass(2000);
    expect(send(3)).toHaveLength(1);
  });

  test('obeys a Retry-After for a minute at most, and none before it is on', async () => {
    const { play, limit } = await byHand();
    await play('xxxx', 10, comeBackIn(600));
    expect([limit(), (await play('.', 0)).retryAfterMs]).toEqual([{ rate: 20 }, 60_000]);
  });

  test.each([
    ['5 s', 10, 5000],
    ['20 of its turns', 128, 12_800],
    ['five minutes at most', 5000, 300_000],
  ])('lifts when it has refused nothing for %s', async (_, gap, calm) => {
    const { pass, play, limit } = await paced(gap);
    await play('.', 1);
    pass(calm);
    expect(limit()).toBeDefined();
    pass(1);
    expect(limit()).toBeUndefined();
    expect(await play('.'.repeat(5), 0)).toBe('ok');
  });
});

describe('a pace that is on trial', () => {
  test('gives up at half if it does not help, and the next needs three times the evidence', async () => {
    const { roundsToChange } = await paced();
    expect([await roundsToChange('x'), await roundsToChange('x')]).toEqual([10, 10]);
  });

  test('is measured anew at a quarter if it halves the share of 429s', async () => {
    const { roundsToChange } = await paced();
    expect([await roundsToChange('..x'), await roundsToChange('x')]).toEqual([20, 4]);
  });

  test('does not help if it takes that share from 80% to 50%', async () => {
    const { roundsToChange } = await paced();
    expect(await roundsToChange('.x')).toBe(10);
  });

  test.each([
    [100, 9],
    [600, 4],
  ])('has failed, and after %d good calls the next needs %d 429s', async (good, needed) => {
    const { roundsToChange, play } = await paced();
    await roundsToChange('x');
    await play('.'.repeat(good), 1);
    expect(await roundsToChange('x')).toBe(needed);
  });
});

describe('a pace grows', () => {
  /** Has a call refused and the next let through, and returns the rate after each such pair. */
  async function press({ play, limit }, times) {
    const rates: number[] = [];
    while (rates.length < times) {
      let outcome;
      do outcome = await play('.', 0);
      while (outcome === 'ok');
      await play('.', outcome.retryAfterMs);
      rates.push(limit().rate);
    }
    return rates;
  }

  test('slowly, then steeply, and by a tenth at most', async () => {
    const rates = await press(await paced(), 24);
    expect(rates.filter((_, index) => index % 4 === 3)).toEqual([20.1, 21, 24.6, 34.4, 50.3, 73.7]);
    expect(rates[23] / rates[22]).toBeCloseTo(1.1, 2);
  });

  test('for three calls after a refusal, and no more', async () => {
    const made = await paced();
    const rates = [(await press(made, 10)).at(-1)];
    while (rates.length < 5) rates.push(await made.play('.', 100).then(() => made.limit().rate));
    expect(rates.slice(1).map((rate, index) => rate! > rates[index]!)).toEqual([
      true,
      true,
      false,
      false,
    ]);
  });

  test('and at a 429 falls back to between its last rise and what had held', async () => {
    const made = await paced();
    const rates = await press(made, 16);
    await made.play('..x', 100, tooMany);
    expect([rates.at(-1), made.limit().rate]).toEqual([34.4, 30.1]);
    expect((await press(made, 12)).at(-1)).toBe(33.6);
  });
});

test('under a pace, a call is neither retried nor hedged', async () => {
  const { send, pass, events } = await paced();
  pass(1000);
  const [call] = send(1, { hedge: { delay: 10 }, retry: { delay: 0 } });
  pass(10);
  expect(await call.fail(tooMany)).toBe(tooMany);
  expect(events.map(({ type }) => type)).toEqual(['limited']);
});

test('after 1,000 good calls with no timeout, a pace is measured from the first failure on', async () => {
  const { circuit, play, limit } = await byHand();
  for (let i = 0; i < 1000; i++) await circuit.execute(() => 'ok');
  await play('xxxx', 10, tooMany);
  expect(limit()).toBeUndefined();
  await play('x', 10, tooMany);
  expect(limit()).toEqual({ rate: 20 });
});
