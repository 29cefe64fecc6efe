import { describe, expect, test } from 'vitest';
import { Audit } from '../../lib/breaker/adaptive/audit.js';
import { Backlog } from '../../lib/breaker/adaptive/backlog.js';
import { Debt } from '../../lib/breaker/adaptive/debt.js';
import { Latency } from '../../lib/breaker/adaptive/latency.js';
import { Probing } from '../../lib/breaker/adaptive/probing.js';
import { QueueLimit } from '../../lib/breaker/adaptive/queue-limit.js';
import { Traffic } from '../../lib/breaker/adaptive/traffic.js';

const ticket = (fields = {}) => ({ serial: 1, sentAt: 0, load: 1, timeoutMs: 1000, ...fields });
const times = (count, run) => Array.from({ length: count }, (_, i) => run(i));

test('429s count a quarter, and once for calls in flight together', () => {
  const debt = new Debt();
  for (let round = 0; round < 15; round++) times(3, () => debt.throttled(round, round + 1));
  expect(debt.tooHigh).toBe(false);
  debt.throttled(15, 16);
  expect(debt.tooHigh).toBe(true);
});

describe('the wait for a probe', () => {
  /** 10 s and 100 calls old, with five probes wasted. */
  function outage() {
    const incident = { startedAt: 1000, openedAt: 2000, calls: 100 };
    const probing = new Probing(incident, undefined);
    times(5, () => probing.sent(11_000));
    return { probing, incident };
  }

  test('is the time of twice as many calls as were wasted', () => {
    const { probing } = outage();
    expect(probing.wait(11_000)).toBe(1000);
    probing.withdrawn();
    expect(probing.wait(11_000)).toBe(800);
    probing.succeeded(3);
    expect([probing.wait(11_000), probing.pause(11_000)]).toEqual([0, 20]);
    probing.failed(11_000, undefined);
    expect(probing.wait(11_000)).toBe(400);
  });

  test('is at least a fiftieth of the outage, and at most a minute', () => {
    const { probing, incident } = outage();
    incident.calls = 1e6;
    expect(probing.wait(11_000)).toBe(200);
    incident.calls = 0;
    expect(probing.wait(11_000)).toBe(60_000);
  });

  test('does not grow beyond its own for probes that were left to others', () => {
    const { probing } = outage();
    times(50, () => probing.sent(11_000));
    probing.leftToOthers();
    expect(probing.wait(11_000)).toBe(2000);
  });

  test.each([
    [13_000, 1000],
    [13_500, 20],
  ])('after a closing at 11 s and an opening at %i ms is %i ms', (at, wait) => {
    const last = outage().probing.endedAt(11_000);
    expect(new Probing({ startedAt: at, openedAt: at, calls: 20 }, last).wait(at)).toBe(wait);
  });
});

test('traffic averages gaps, with idleness cut short, and the times and loads of successes', () => {
  const traffic = new Traffic();
  for (const at of [90_000, 90_010, 90_040]) traffic.send(at, 1000);
  expect(traffic).toMatchObject({ gapMs: 20, sent: 3, inFlight: 3 });
  times(100, (i) => traffic.send(90_060 + 20 * i, 1000));
  traffic.send(1e9, 1000);
  expect(traffic.gapMs).toBe(20 + 4980 / 64);
  traffic.succeeded(ticket({ load: 2 }), 100);
  traffic.succeeded(ticket({ load: 10 }), 180);
  expect(traffic).toMatchObject({ latencyMs: 110, load: 3 });
  traffic.resume(7);
  for (const at of [2e9, 2e9 + 4]) traffic.send(at, 1000);
  expect(traffic).toMatchObject({ gapMs: 4, load: 7 });
});

describe('a backlog', () => {
  function five() {
    const calls = times(5, (i) => ticket({ serial: i + 1, sentAt: 100 * (i + 1) }));
    const backlog = new Backlog(calls[0]);
    for (const call of calls.slice(1)) backlog.add(call);
    return {
      calls,
      backlog,
      overdueAt: (now, stalls?) => backlog.overdue(0.5, now, stalls)?.serial,
    };
  }

  test('is overdue when its third call is late, without the time that our loop stood still', () => {
    const { overdueAt } = five();
    const stalls = { between: () => 200 };
    expect([
      overdueAt(800),
      overdueAt(801),
      overdueAt(1000, stalls),
      overdueAt(1001, stalls),
    ]).toEqual([undefined, 3, undefined, 3]);
  });

  test('loses a forgotten call, and all that a prompt answer overtakes', () => {
    const { calls, backlog, overdueAt } = five();
    backlog.answered(calls[1], false, 600);
    backlog.forget(ticket());
    expect(overdueAt(2000)).toBe(3);
    expect([backlog.silentFor(calls[1], 1000), backlog.silentFor(calls[1], 1001)]).toEqual([
      false,
      true,
    ]);
    backlog.forget(calls[0]);
    expect(overdueAt(2000)).toBe(4);
    backlog.answered(calls[1], true, 600);
    expect(overdueAt(2000)).toBe(5);
    backlog.answered(calls[4], true, 600);
    expect(backlog.empty).toBe(true);
  });
});

test('the usual time follows a quicker dependency at once, and a slower one over many rounds', () => {
  const latency = new Latency();
  expect(latency.late).toBe(1);
  latency.learn(0.2, 1);
  expect([latency.late, latency.aim]).toEqual([expect.closeTo(0.6, 6), expect.closeTo(0.56, 6)]);
  latency.record(0);
  expect(latency.late).toBeCloseTo(0.5875, 6);
  times(400, () => latency.learn(0.575, 2));
  expect(latency.late).toBeCloseTo(0.71, 2);
});

describe('an audit', () => {
  const round = (audit, took, limit = 1) =>
    times(Math.max(4, limit), () => audit.answered(took, limit, 0.5)).at(-1);

  test.each([
    [0.3, 0.7, 0.75, 0.75],
    [0.25, 0.7, 0.75, undefined],
    [0.3, 0.85, 0.75, undefined],
    [0.3, 0.65, 0.75, undefined],
    [1.5, 0.25, 0.25, undefined],
    [1.6, 0.25, 0.25, 0.25],
  ])('after a cut of %d and rounds of %d and %d finds %s', (cut, first, second, found) => {
    const audit = new Audit();
    audit.resized(-5);
    audit.resized(cut);
    expect([round(audit, first), round(audit, second, 8)]).toEqual([undefined, found]);
  });

  test.each([
    [19, 0.4, 0.5],
    [21, 0.4, 0.875],
  ])('a finding followed by %i good rounds and a limit', (rounds, cut, late) => {
    const latency = new Latency();
    const acquitted = () => {
      latency.resized(cut);
      return times(8, () => latency.acquits(0.75, 1)).includes(true);
    };
    latency.record(0);
    expect(acquitted()).toBe(true);
    latency.recent = 0.75;
    times(2 * rounds, () => latency.learn(0.75, 2));
    latency.limited();
    expect(latency.late).toBe(late);
    // A wrong finding doubles the cut that the next one needs.
    if (late === 0.5) expect([acquitted(), acquitted()]).toEqual([false, true]);
  });
});

describe("a queue's limit", () => {
  function limitOf(value) {
    const latency = new Latency();
    latency.record(0);
    return new QueueLimit(value, 'lateness', latency, 100);
  }

  test.each([
    ['grows by its room', 10, 10, 400, 10 + (10 * 1 + 0.1) / 10],
    ['shrinks towards the load that fits', 10, 8, 960, 10 + (8 * (0.45 / 0.54) - 10 + 0.1) / 10],
    ['does not grow far beyond its use', 10, 1, 400, 10.01],
    ['goes by the one answer where calls go one at a time', 1, 1, 900, 0.8],
    ['stays finite', 2, 2, 0, 2 + (2 * 99 + 0.1) / 2],
  ])('%s', (_, value, load, ms, after) => {
    const limit = limitOf(value);
    expect(limit.succeeded(ticket({ load }), ms)).toBe(true);
    expect(limit.value).toBeCloseTo(after, 6);
  });

  test('is cut once for each round of timeouts, down to a floor', () => {
    const limit = limitOf(20);
    limit.timedOut(ticket({ sentAt: 99, load: 10 }), 200);
    expect(limit.value).toBe(20);
    times(3, () => limit.timedOut(ticket({ sentAt: 100, load: 10 }), 200));
    expect(limit.value).toBe(7);
    times(50, (i) => limit.timedOut(ticket({ sentAt: 200 + i, load: 10 }), 201 + i));
    expect(limit.value).toBe(0.1);
  });

  test('deals with timeouts from before it, once an answer has ruled out a hang', () => {
    const limit = limitOf(20);
    expect(limit.drains(99)).toBe(false);
    limit.succeeded(ticket(), 100);
    expect([limit.drains(99), limit.drains(100)]).toEqual([true, false]);
    limit.timedOut(ticket({ sentAt: 99, load: 10 }), 200);
    expect(limit.value).toBe(7);
  });

  test('that came on in silence ends at an answer, unless a timeout came first', () => {
    const [one, other] = times(2, () => Object.assign(limitOf(3), { silent: true }));
    other.timedOut(ticket(), 200);
    expect([one.succeeded(ticket(), 800), other.succeeded(ticket(), 800)]).toEqual([false, true]);
  });
});
