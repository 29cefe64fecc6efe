// Work that is slow by nature, with no timeout anywhere, on a dependency that keeps up with it.
// One case is left out, since no client can tell it from a hang: quick calls that all stop
// answering, for more than a moment, while more keep coming.
import { all, arrivals, every, inTurn, pause, pool, slices, together } from './callers.js';
import type { Draws } from './draws.js';
import type { Shape } from './scenario-parts.js';
import { type Caller, type Conditions, slow } from './workload.js';

/** `ms` is that of the quick calls. Errors are quick too, so they may be the first answers. */
const background = (draw: Draws): Partial<Conditions> => ({
  ms: draw.count(5, 300),
  tail: draw.chance(0.4) ? draw.scale(0.2, 0.8) : 0,
  instances: draw.chance(0.15) ? draw.count(2, 4) : 1,
  ...(draw.chance(0.25) && { failure: draw.scale(0.002, 0.02), errorMs: draw.count(2, 50) }),
});

/** Half of the time, the caller starts cold. */
function afterQuickCalls(draw: Draws, caller: Caller): [Caller, { quick: number }] {
  const quick = draw.chance(0.5) ? draw.count(20, 500) : 0;
  return [inTurn(pool(quick, draw.count(1, 10)), caller), { quick }];
}

const twoDigits = (value: number): number => Number(value.toPrecision(2));

const throughFewConnections =
  (callerOf: (items: number, size: number) => Caller): Shape =>
  (draw) => {
    const [size, workers, drainMs] = [
      draw.count(100, 1500),
      draw.count(2, 30),
      draw.count(6000, 90_000),
    ];
    const items = size * draw.count(2, 4);
    const [caller, numbers] = afterQuickCalls(draw, callerOf(items, size));
    const ms = Math.round((drainMs * workers) / size);
    return [
      slow(caller, { ...background(draw), ms, workers }),
      { ...numbers, items, size, drainMs },
    ];
  };

export const SLOW_SHAPES: Record<string, Shape> = {
  'slow arrivals from a cold start'(draw) {
    const slowMs = draw.count(5000, 600_000);
    const inFlight = draw.count(5, 400);
    const rate = twoDigits((1000 * inFlight) / slowMs);
    const seconds = Math.round(Math.max(200, inFlight * draw.scale(3, 6)) / rate);
    return [
      slow(
        arrivals(rate, seconds, () => slowMs),
        background(draw),
      ),
      { rate, seconds, slowMs },
    ];
  },
  'answers of any length'(draw) {
    const [leastMs, mostMs, skew] = [
      draw.count(200, 5000),
      draw.count(30_000, 300_000),
      draw.count(1, 3),
    ];
    const rate = draw.scale(0.2, 5);
    const seconds = Math.round(draw.count(400, 1500) / rate);
    const caller = arrivals(
      rate,
      seconds,
      (random) => leastMs * (mostMs / leastMs) ** (random() ** skew),
    );
    return [slow(caller, background(draw)), { rate, seconds, leastMs, mostMs, skew }];
  },
  'some calls are slow'(draw) {
    const conditions = background(draw);
    const [rate, share, slowMs] = [
      draw.scale(1, 30),
      draw.scale(0.01, 0.5),
      draw.count(6000, 120_000),
    ];
    const seconds = Math.round(Math.max(60, draw.count(500, 2000) / rate));
    const [caller, numbers] = afterQuickCalls(
      draw,
      arrivals(rate, seconds, (random) => (random() < share ? slowMs : conditions.ms!)),
    );
    return [slow(caller, conditions), { ...numbers, rate, seconds, share, slowMs }];
  },
  'a pool of slow calls'(draw) {
    const [size, slowMs] = [draw.count(3, 300), draw.count(6000, 300_000)];
    const items = size * draw.count(3, 10);
    const [caller, numbers] = afterQuickCalls(draw, pool(items, size, slowMs));
    return [slow(caller, background(draw)), { ...numbers, items, size, slowMs }];
  },
  'slow batches from a cron job'(draw) {
    const [size, slowMs, runs] = [draw.count(10, 500), draw.count(6000, 180_000), draw.count(2, 5)];
    const seconds = Math.round((slowMs / 1000) * draw.scale(2, 10));
    const [caller, numbers] = afterQuickCalls(
      draw,
      every(seconds, runs, () => all(size, slowMs)),
    );
    return [slow(caller, background(draw)), { ...numbers, size, slowMs, runs, seconds }];
  },
  'slow work beside quick calls'(draw) {
    const conditions = background(draw);
    const [size, slowMs, rate] = [
      draw.count(5, 200),
      draw.count(10_000, 120_000),
      draw.scale(0.5, 8),
    ];
    const work = draw.chance(0.5)
      ? pool(2 * size, size, slowMs)
      : arrivals((1000 * size) / slowMs, slowMs / 500, () => slowMs);
    const quick = arrivals(rate, 30 + (3 * slowMs) / 1000, () => conditions.ms!);
    return [slow(together(quick, inTurn(pause(30), work)), conditions), { size, slowMs, rate }];
  },
  'a few exports at night'(draw) {
    const [count, slowMs, seconds] = [
      draw.count(3, 12),
      draw.count(30_000, 600_000),
      draw.count(1, 20),
    ];
    const exports = every(seconds, count, () => all(1, slowMs));
    const lookUps = inTurn(
      pause((slowMs / 1000) * draw.scale(0.2, 0.8)),
      every(draw.count(2, 30), 6, () => all(1)),
    );
    const caller = inTurn(pool(draw.count(20, 200), 1), together(exports, lookUps));
    return [slow(caller, background(draw)), { count, slowMs, seconds }];
  },
  'long polls between spells of work'(draw) {
    const [size, slowMs, items] = [
      draw.count(2, 100),
      draw.count(10_000, 60_000),
      draw.count(200, 1000),
    ];
    const caller = inTurn(
      pool(items, size),
      pool(size * draw.count(2, 10), size, slowMs),
      pool(items, size),
    );
    return [slow(caller, background(draw)), { size, slowMs, items }];
  },
  'slices through few connections': throughFewConnections((items, size) => slices(items, size, 0)),
  'a pool through few connections': throughFewConnections(pool),
  'a short pause'(draw) {
    const conditions = background(draw);
    const rate = draw.scale(5, 60);
    const incident = {
      kind: 'pause',
      from: draw.count(5, 30),
      seconds: draw.scale(0.5, 3),
    } as const;
    return [
      slow(
        arrivals(rate, 45, () => conditions.ms!),
        { ...conditions, incident },
      ),
      { rate },
    ];
  },
};
