import { describe, expect, test } from 'vitest';
import { Limits } from '../../lib/breaker/adaptive/limits.js';

const times = (count, run) => Array.from({ length: count }, (_, i) => run(i));

/** Sends a call every 10 ms, whatever the limit, after one success that took 100 ms. */
function sender() {
  const limits = new Limits();
  const at = { now: 0 };
  function send(answer, ms = 1, retryAfterMs = 0) {
    limits.settle(limits.send((at.now += 10), 1000), answer, ms, at.now, retryAfterMs);
  }
  const mix = (pattern, rejection) => {
    for (const mark of pattern) send(mark === 'x' ? rejection : 'success', mark === 'x' ? 1 : 100);
  };
  send('success', 100);
  return { limits, at, send, mix };
}

/** One rejection short of a pace. */
function nearlyPaced() {
  const made = sender();
  made.mix('x..x.x', 'throttled');
  return made;
}

describe('a pace', () => {
  test('starts at the rate that was accepted, once rejections are over one in ten', () => {
    const { limits, mix } = sender();
    mix('x...........'.repeat(20), 'throttled');
    mix('x..x.x', 'throttled');
    expect(limits.trigger).toBeUndefined();
    mix('.x', 'throttled');
    expect(limits.rate).toBeCloseTo(0.05, 6);
  });
});

/** Four of eight rejected, so 50 calls a second. */
function atFifty() {
  const made = nearlyPaced();
  made.mix('.x', 'throttled');
  return made;
}

describe('under a pace', () => {
  test('turns come evenly, and a few are kept', () => {
    const { limits, at } = atFifty();
    expect([limits.wait(at.now, false), limits.wait(at.now + 15, false)]).toEqual([
      expect.closeTo(20),
      expect.closeTo(5),
    ]);
    const later = at.now + 4000;
    const passed = times(20, () => limits.wait(later, false) < 1e-6 && limits.send(later, 1000));
    expect(passed.filter(Boolean)).toHaveLength(10);
  });

  test('each 429 takes a step off, but not one for a call from before the pace', () => {
    const { limits, at, send } = nearlyPaced();
    const early = limits.send((at.now += 10), 1000);
    send('throttled');
    limits.settle(early, 'throttled', 1, at.now);
    expect(limits.rate).toBeCloseTo(0.05, 6);
    send('throttled');
    expect(limits.rate).toBeCloseTo(0.0465, 6);
  });

  test('it rises only while it refuses, slowly and then steeply, and falls back part of the way', () => {
    const { limits, at, send, mix } = atFifty();
    const pressed = (calls) => {
      times(calls, () => (limits.wait(at.now, false), send('success', 100)));
      return limits.rate / 0.05;
    };
    mix('.'.repeat(50), 'throttled');
    expect(limits.rate).toBeCloseTo(0.05, 6);
    expect([pressed(3), pressed(7), pressed(10)].map((rise) => rise.toFixed(3))).toEqual([
      '1.002',
      '1.115',
      '2.517',
    ]);
    send('throttled');
    expect((limits.rate / 0.05).toFixed(3)).toBe('1.858');
  });

  test('one that does not help gives up at half, and the next needs more evidence for a while', () => {
    const { limits, mix } = atFifty();
    const rejectionsUntil = (done) => {
      let count = 0;
      for (; !done(); count++) mix('.x', 'throttled');
      return count;
    };
    expect(rejectionsUntil(() => !limits.trigger)).toBe(10);
    expect(rejectionsUntil(() => limits.trigger)).toBe(11);
    rejectionsUntil(() => !limits.trigger);
    mix('.'.repeat(2000), 'throttled');
    expect(rejectionsUntil(() => limits.trigger)).toBe(4);
  });

  test('one that helps is measured anew at a quarter', () => {
    const { limits, mix } = atFifty();
    mix('....x'.repeat(19), 'throttled');
    expect(limits.trigger).toBe('throttling');
    mix('....x', 'throttled');
    expect(limits.trigger).toBeUndefined();
    mix('xxxx', 'throttled');
    expect(limits.trigger).toBe('throttling');
  });

  test('it lifts 5 s after a Retry-After, of which a minute is granted', () => {
    const { limits, at, send } = atFifty();
    send('throttled', 1, 1e9);
    const { rate } = limits;
    send('throttled');
    expect(limits.wait(at.now, false)).toBe(59_990);
    limits.expire(at.now + 64_990);
    expect(limits.rate).toBe(rate);
    limits.expire(at.now + 64_991);
    expect(limits.rate).toBe(Infinity);
  });
});

describe('shedding', () => {
  test.each([
    [49, 'shedding'],
    [50, undefined],
  ])('errors that take %i ms, where successes take 100, give %s', (ms, trigger) => {
    const { limits, send } = sender();
    times(9, () => send('failure', ms));
    expect(limits.trigger).toBe(trigger);
  });

  test('quick errors among as many slow ones are chance', () => {
    const { limits, send } = sender();
    times(100, (i) => send('failure', i % 2 ? 1 : 100));
    expect(limits.trigger).toBeUndefined();
  });

  test('a fraction of a place is in use for that share of the time, and lifts when unused', () => {
    const { limits, at, send } = sender();
    for (const _ of times(9, String)) {
      at.now += 190;
      send('failure');
    }
    expect(limits.concurrency).toBeCloseTo(0.05, 6);
    expect(limits.wait(at.now, false)).toBe(0);
    const call = limits.send(at.now, 1000);
    expect([limits.wait(at.now, false), limits.wait(at.now, true)]).toEqual([Infinity, 0]);
    limits.settle(call, 'ignored', 0, at.now);
    expect(limits.wait(at.now + 500, false)).toBeCloseTo(1500);
    limits.expire(at.now + 5500);
    expect(limits.trigger).toBe('shedding');
    limits.expire(at.now + 5501);
    expect(limits.trigger).toBeUndefined();
  });
});

describe('after a closing', () => {
  test('the limit starts from the load that succeeded, or from a lower limit', () => {
    const limits = new Limits();
    limits.traffic.resume(10);
    limits.restart(0);
    limits.traffic.resume(40);
    limits.restart(0);
    expect(limits.concurrency).toBe(15);
  });

  test('a timeout cuts it, unless a later call was answered', () => {
    const limits = new Limits();
    limits.restart(0);
    const [lost, answered, late] = times(3, () => limits.send(0, 1000));
    limits.settle(answered, 'failure', 10, 10);
    limits.settle(lost, 'timeout', 1000, 1000);
    expect(limits.concurrency).toBe(2);
    limits.settle(late, 'timeout', 1000, 1000);
    expect(limits.concurrency).toBe(1.4);
  });
});

test.each(['ignored', 'throttled'] as const)('calls that were %s are not late', (answer) => {
  const { limits, at, send } = sender();
  times(3, () => send(answer));
  limits.wait(at.now + 2000, false);
  expect(limits.concurrency).toBe(Infinity);
});
