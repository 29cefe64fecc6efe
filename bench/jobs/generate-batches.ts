// Harmless batches. A client that refuses nothing passes them all. That refusing would be wrong is
// ensured by these bounds: at most a tenth of the calls fail at random, slow answers and full
// queues stay within the timeout, and an outage is over well before the next run.
import { all, every, inTurn, pause, pool, slices } from './callers.js';
import type { Draws } from './draws.js';
import type { Shape } from './scenario-parts.js';
import { batch, type Conditions } from './workload.js';

const MOST_FAILURES = 0.1;

const background = (draw: Draws): ReturnType<Draws['background']> =>
  draw.background(draw.count(5, 3000), MOST_FAILURES);

/** Always with errors, since any rule passes these shapes without. */
const noisy = (draw: Draws): Partial<Conditions> => ({
  ...background(draw),
  failure: draw.scale(0.003, MOST_FAILURES),
});

/** A dependency with quick calls, and the time of its slow ones. */
function twoSpeeds(draw: Draws): [Partial<Conditions>, number] {
  const ms = draw.count(5, 200);
  const slowMs = ms * draw.count(4, 60);
  const conditions = draw.background(ms, MOST_FAILURES);
  const timeoutMs = draw.timeoutMs(slowMs * (conditions.tail ? 4 : 1.3));
  return [{ ...conditions, timeoutMs, hang: timeoutMs < Infinity ? conditions.hang : 0 }, slowMs];
}

export const BATCH_SHAPES: Record<string, Shape> = {
  'cron job'(draw) {
    const [seconds, runs, size] = [draw.count(30, 900), draw.count(3, 8), draw.count(50, 1500)];
    return [
      batch(
        every(seconds, runs, () => all(size)),
        noisy(draw),
      ),
      { seconds, runs, size },
    ];
  },
  pages(draw) {
    const [seconds, runs, size] = [draw.scale(0.5, 10), draw.count(15, 60), draw.count(10, 200)];
    return [
      batch(
        every(seconds, runs, () => all(size)),
        noisy(draw),
      ),
      { seconds, runs, size },
    ];
  },
  pool(draw) {
    const [items, size] = [draw.count(300, 5000), draw.count(2, 200)];
    return [batch(pool(items, size), noisy(draw)), { items, size }];
  },
  slices(draw) {
    const [items, size, restMs] = [
      draw.count(500, 5000),
      draw.count(10, 500),
      draw.count(20, 5000),
    ];
    return [batch(slices(items, size, restMs), noisy(draw)), { items, size, restMs }];
  },
  'slow answers, then a burst'(draw) {
    const [conditions, slowMs] = twoSpeeds(draw);
    const [slow, seconds, size] = [draw.count(2, 20), draw.count(10, 3600), draw.count(50, 1000)];
    const caller = inTurn(pool(50, 1), all(slow, slowMs), pause(seconds), all(size));
    return [batch(caller, conditions), { slow, slowMs, seconds, size }];
  },
  'a jump in latency'(draw) {
    const [conditions, slowMs] = twoSpeeds(draw);
    const [before, items, size] = [draw.count(1, 20), draw.count(300, 2000), draw.count(10, 200)];
    const caller = inTurn(pool(200, before), pool(items, size, slowMs));
    return [batch(caller, conditions), { before, items, size, slowMs }];
  },
  'some pages are slow'(draw) {
    const [conditions, slowMs] = twoSpeeds(draw);
    const [seconds, oneIn, size] = [draw.scale(1, 10), draw.count(3, 10), draw.count(10, 100)];
    const caller = every(seconds, 40, (run) => all(size, (run + 1) % oneIn ? undefined : slowMs));
    return [batch(caller, conditions), { seconds, oneIn, size, slowMs }];
  },
  'a burst through few connections'(draw) {
    const [ms, workers, size] = [draw.count(3, 100), draw.count(4, 50), draw.count(100, 1500)];
    const drainMs = ms * Math.ceil(size / workers);
    const conditions = draw.background(ms, MOST_FAILURES);
    const timeoutMs = draw.timeoutMs(Math.max(1.3 * drainMs, 10 * ms));
    const hang = timeoutMs < Infinity ? conditions.hang : 0;
    const seconds = Math.ceil(drainMs / 500) + draw.count(5, 300);
    const caller = every(seconds, 5, () => all(size));
    return [batch(caller, { ...conditions, workers, timeoutMs, hang }), { seconds, size }];
  },
  'down for one run'(draw) {
    const [seconds, size] = [draw.count(180, 1800), draw.count(20, 800)];
    const conditions = background(draw);
    const kind = conditions.timeoutMs < Infinity && draw.chance(0.4) ? 'hang' : 'outage';
    const incident = { kind, from: 2 * seconds - 10, seconds: 60 } as const;
    return [
      batch(
        every(seconds, 6, () => all(size)),
        { ...conditions, incident },
      ),
      { seconds, size },
    ];
  },
};
