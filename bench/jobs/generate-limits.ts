// Limits that are costly to cross or that move with time and load, and work too small to learn from.
import { burst, each, every, inTurn, pause, requests, together } from './callers.js';
import { POOL_SIZE } from './control.js';
import type { Draws } from './draws.js';
import { type Background, drawJob, drawTraffic, goodDay, type Shape } from './scenario-parts.js';
import {
  type Caller,
  type Conditions,
  type Lockout,
  perSecond,
  type Quota,
  scenario,
} from './workload.js';

/** A job behind a lock-out could end in this time, so the hour that it may wait allows for some. */
const LONGEST_LOCKABLE_SECONDS = 240;
/** Beyond this, requests that wait for an overloaded server are of no use, in any setting. */
const LONGEST_TIMEOUT_MS = 10_000;

const drawLockout = (draw: Draws): Lockout => ({
  seconds: draw.oneOf([30, 30, 60, 60, 120, 300]),
  hint: draw.oneOf([undefined, undefined, 'left', 'whole'] as const),
});

function drawQuota(draw: Draws): Quota {
  if (draw.chance(0.3)) return { limit: draw.count(60, 600), seconds: 60 };
  const limit = draw.count(2, 100);
  return draw.chance(0.5) ? perSecond(limit) : { limit, seconds: 1 };
}

/** Instances cannot agree on who may cross a limit, so there is one. */
const lockedOutJob =
  (limitOn: 'rate' | 'calls in flight'): Shape =>
  (draw) => {
    for (;;) {
      const conditions = { ...goodDay(draw, draw.count(20, 3000)), instances: 1 };
      const { ms } = conditions;
      const quota = limitOn === 'rate' ? drawQuota(draw) : undefined;
      const inFlight = quota ? undefined : draw.count(2, 50);
      const lockout = { ...drawLockout(draw), inFlight };
      const rate = quota ? quota.limit / quota.seconds : (1000 * inFlight!) / ms;
      const most = Math.min(2000, rate * LONGEST_LOCKABLE_SECONDS);
      const { caller, numbers } = drawJob(
        draw,
        ms,
        draw.oneOf(['all at once', 'pool'] as const),
        draw.count(60, Math.max(60, most)),
      );
      const crosses = (calls: number): boolean => (1000 * calls) / ms > 1.2 * rate;
      // A limit is found by crossing it. Where the control never does, its time must allow for that.
      const controlSeconds = (numbers.items * ms) / POOL_SIZE / 1000;
      const isAffordable =
        crosses(POOL_SIZE) || lockout.hint || lockout.seconds <= controlSeconds / 2 + 45;
      const outlastsLimit = numbers.items >= 3 * (quota?.limit ?? inFlight!);
      if (
        isAffordable &&
        outlastsLimit &&
        numbers.items <= most &&
        crosses(Math.min(numbers.size, numbers.items))
      ) {
        return [scenario(caller(), { ...conditions, quota, lockout }), numbers];
      }
    }
  };

/** On a good day the server has room, or works a burst off well within the timeout. */
const smallBursts =
  (runsOf: (draw: Draws) => number): Shape =>
  (draw) => {
    const [size, runs, live] = [draw.count(20, 200), runsOf(draw), draw.chance(0.4)];
    const conditions = goodDay(draw, draw.count(20, 10_000));
    const { ms, tail, timeoutMs } = conditions;
    const few = draw.count(POOL_SIZE, 50);
    const drains = ms * (2 * Math.ceil(size / few) + (tail ? 10 : 0)) <= timeoutMs;
    const workers = drains && draw.chance(0.5) ? few : Infinity;
    const seconds = Math.max(draw.count(60, 1500), Math.ceil((2 * size * ms) / POOL_SIZE / 1000));
    const caller = every(seconds, runs, (run) =>
      each(size, size, () => ({ live, since: 1000 * seconds * run })),
    );
    return [
      scenario(caller, { ...conditions, workers }),
      { size, live, ...(runs > 1 && { runs, seconds }) },
    ];
  };

/** A dependency that runs `atOnce` calls at full speed, and so serves `capacity` a second. */
function sized(draw: Draws, atOnce: number): { capacity: number; conditions: Background } {
  const capacity = Math.max(draw.count(5, 50), 2 * atOnce);
  const conditions = goodDay(draw, Math.round((1000 * atOnce) / capacity));
  const timeoutMs = Math.min(LONGEST_TIMEOUT_MS, conditions.timeoutMs);
  return {
    capacity,
    conditions: { ...conditions, timeoutMs, instances: Math.min(2, conditions.instances!) },
  };
}

function drawColdStart(draw: Draws, { ms, tail, timeoutMs }: Background): Partial<Conditions> {
  const kind = draw.oneOf(['pause', 'outage', 'slowdown'] as const);
  if (kind !== 'slowdown') return { incident: { kind, from: 0, seconds: draw.scale(1, 15) } };
  // It still answers in time.
  const factor = Math.min(draw.scale(3, 30), Math.floor(timeoutMs / ms / (tail ? 4 : 1.3)));
  return { incident: { kind, from: 0, seconds: draw.scale(5, 40), factor } };
}

const drawWarmUp = (draw: Draws, workers: number): Partial<Conditions> => ({
  workers,
  warmUp: draw.count(10, 60),
  queue: draw.chance(0.5) ? Infinity : draw.count(5, 50),
});

const after = (seconds: number, caller: Caller): Caller => inTurn(pause(seconds), caller);

export const LIMIT_SHAPES: Record<string, Shape> = {
  'a job, and a lock-out on rate': lockedOutJob('rate'),
  'a job, and a lock-out on calls in flight': lockedOutJob('calls in flight'),
  'requests, and a burst that earns a lock-out'(draw) {
    const lockout = drawLockout(draw);
    const seconds = lockout.seconds * draw.count(6, 12);
    const rate = Number((draw.count(1000, 2500) / seconds).toPrecision(2));
    const conditions = { ...goodDay(draw, draw.count(20, 1000)), instances: 1 };
    // The steady requests stay far below either limit.
    const limit = Math.ceil(10 + rate * draw.scale(4, 10));
    const limits = draw.chance(0.6)
      ? { quota: perSecond(limit), lockout }
      : { lockout: { ...lockout, inFlight: limit } };
    const [at, size] = [Math.round(seconds * draw.scale(0.05, 0.5)), limit + draw.count(5, 100)];
    const caller = together(requests(rate, seconds), after(at, burst(size)));
    return [scenario(caller, { ...conditions, ...limits }), { rate, seconds, at, size }];
  },
  'a small burst': smallBursts(() => 1),
  'small bursts from a cron job': smallBursts((draw) => draw.count(4, 12)),
  'a job, and a database with a knee'(draw) {
    const conditions = goodDay(draw, draw.count(5, 500));
    const knee = { calls: conditions.instances! * draw.count(8, 60), fall: draw.scale(0.2, 1) };
    const { caller, numbers } = drawJob(draw, conditions.ms);
    return [scenario(caller(), { ...conditions, knee }), numbers];
  },
  'a surge, and a database with a knee'(draw) {
    const knee = { calls: draw.count(4, 24), fall: draw.scale(0.2, 1) };
    const { capacity, conditions } = sized(draw, knee.calls);
    const rate = Number((capacity * draw.scale(0.2, 0.5)).toPrecision(2));
    const [surge, surgeSeconds] = [Math.round(capacity * draw.scale(0.5, 2)), draw.count(2, 20)];
    const caller = together(
      requests(rate, 150),
      after(draw.count(20, 80), requests(surge, surgeSeconds)),
    );
    return [scenario(caller, { ...conditions, knee }), { capacity, rate, surge, surgeSeconds }];
  },
  'a job, and a cold start'(draw) {
    const conditions = goodDay(draw, draw.count(10, 2000));
    const cold = draw.chance(0.4)
      ? drawWarmUp(draw, conditions.instances! * draw.count(POOL_SIZE, 100))
      : drawColdStart(draw, conditions);
    const { caller, numbers } = drawJob(draw, conditions.ms);
    return [scenario(caller(), { ...conditions, ...cold }), numbers];
  },
  'requests, and a cold start'(draw) {
    if (draw.chance(0.4)) {
      const workers = draw.count(5, 24);
      const { capacity, conditions } = sized(draw, workers);
      const rate = Number((capacity * draw.scale(0.2, 0.6)).toPrecision(2));
      return [
        scenario(requests(rate, 200), { ...conditions, ...drawWarmUp(draw, workers) }),
        { capacity, rate },
      ];
    }
    const { rate, seconds: drawn, conditions } = drawTraffic(draw);
    const cold = drawColdStart(draw, conditions);
    const seconds = Math.max(drawn, Math.round(10 * Math.min(15, cold.incident!.seconds)));
    return [scenario(requests(rate, seconds), { ...conditions, ...cold }), { rate, seconds }];
  },
};
