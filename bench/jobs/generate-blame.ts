// Failures that follow the caller, or fall at random, whatever the load. Sending less never helps.
// What no client can tell from an outage is left out: errors that a rule knows stay a minority, and
// bad items never take more than half of a pool.
import type { ErrorKind } from '../errors.js';
import { atRandom, beside, burst, inTurn, pause, requests, together } from './callers.js';
import type { Draws } from './draws.js';
import { drawJob, drawTraffic, goodDay, type Shape, withLimit } from './scenario-parts.js';
import { type Caller, type Fault, type How, scenario } from './workload.js';

const SERVER_ERRORS = [500, 502, 503, 504, 'ECONNRESET'] as const;
/** These say nothing about the dependency, so they may be most of the calls. */
const OWN_ERRORS: readonly ErrorKind[] = ['Error', 'TypeError', 'wrapped 404'];
const ANY_ERROR = [429, 429, 429, 500, ...SERVER_ERRORS, ...OWN_ERRORS];

/** Ten attempts then all fail for one item in a million. */
const MOST_FOR_A_JOB = 0.25;

function drawFault(draw: Draws, errors: readonly ErrorKind[], ms: number): Fault {
  const error = draw.oneOf(errors);
  const hasHint = (error === 429 || error === 503) && draw.chance(0.55);
  const retryAfter = hasHint ? draw.oneOf([1, 2, 5, 10, 30, 60, 60, 120]) : undefined;
  if (error === 504) return { error, ms: Math.min(60_000, ms * draw.count(3, 40)) };
  return { error, retryAfter, ms: draw.chance(0.6) ? draw.count(2, Math.max(2, ms / 5)) : ms };
}

function drawShare(draw: Draws, { error }: Fault): number {
  if (OWN_ERRORS.includes(error)) return draw.scale(0.1, 0.85);
  return draw.scale(0.03, error === 429 ? 0.5 : 0.4);
}

/** Requests of which some belong to a caller in trouble, from the start or from later on. */
const troubledCaller =
  (errors: readonly ErrorKind[]): Shape =>
  (draw) => {
    const { rate, seconds, conditions } = drawTraffic(draw);
    const fault = drawFault(draw, errors, conditions.ms);
    const share = drawShare(draw, fault);
    const from = draw.chance(0.5) ? 0 : Math.round(seconds * draw.scale(0.1, 0.5));
    const atOnce = draw.chance(0.2) ? draw.count(3, 20) : 1;
    const bad = atRandom((rate * share) / atOnce, seconds - from, burst(atOnce, { fault }));
    const caller = together(requests(rate * (1 - share), seconds), inTurn(pause(from), bad));
    return [scenario(caller, conditions), { rate, seconds, share, bad: fault, from, atOnce }];
  };

/** Any attempt may fail, so that a retry is likely to succeed. */
const anyAttempt =
  (errors: readonly ErrorKind[], shareOf: (draw: Draws, most: number) => number): Shape =>
  (draw) => {
    const { rate, seconds, conditions } = drawTraffic(draw);
    const fault = drawFault(draw, errors, conditions.ms);
    const failing = { ...conditions, fault, errorMs: fault.ms };
    if (draw.chance(0.5)) {
      const failure = shareOf(draw, 0.4);
      return [scenario(requests(rate, seconds), { ...failing, failure }), { rate, seconds }];
    }
    const { caller, numbers } = drawJob(draw, conditions.ms);
    const limit = withLimit(draw, numbers.items, conditions, fault);
    const failure = shareOf(draw, MOST_FOR_A_JOB);
    return [scenario(caller(), { ...failing, ...limit, failure }), numbers];
  };

interface BadItems {
  readonly count: number;
  readonly has: (item: number) => boolean;
  readonly numbers: object;
}

function scattered(draw: Draws, items: number): BadItems {
  const oneIn = draw.count(4, 200);
  // The golden ratio spreads them with uneven gaps.
  const has = (item: number): boolean => ((item + 1) * 0.618_034) % 1 < 1 / oneIn;
  return { count: items / oneIn, has, numbers: { oneIn } };
}

function inARow(draw: Draws, items: number): BadItems {
  const count = draw.count(10, Math.min(500, items / 3));
  const first = draw.chance(0.3) ? 0 : Math.round((items - count) * draw.scale(0.05, 0.9));
  return { count, has: (item) => item >= first && item < first + count, numbers: { first, count } };
}

function jobWithBadItems(
  draw: Draws,
  ms: number,
  place: typeof inARow,
): { caller: Caller; fault: Fault; numbers: { items: number } } {
  const fault = drawFault(draw, ANY_ERROR, ms);
  const wantsPool = draw.chance(0.35);
  for (;;) {
    const { caller, numbers } = drawJob(draw, ms, wantsPool ? 'pool' : 'all at once');
    const bad = place(draw, numbers.items);
    // Slow errors must not take the control most of the hour that an item may wait.
    if (bad.count > numbers.size / 2 || bad.count * fault.ms! > 3_000_000) continue;
    const howOf = (item: number): How => (bad.has(item) ? { fault } : {});
    return { caller: caller(howOf), fault, numbers: { ...numbers, ...bad.numbers } };
  }
}

const badItems =
  (place: typeof inARow): Shape =>
  (draw) => {
    const conditions = goodDay(draw, draw.count(10, 2000));
    const { caller, fault, numbers } = jobWithBadItems(draw, conditions.ms, place);
    const limit = withLimit(draw, numbers.items, conditions, fault);
    return [scenario(caller, { ...conditions, ...limit }), { ...numbers, bad: fault }];
  };

export const BLAME_SHAPES: Record<string, Shape> = {
  'a tenant over its quota': troubledCaller([429]),
  'a broken endpoint': troubledCaller(SERVER_ERRORS),
  "a caller's own errors": troubledCaller(OWN_ERRORS),
  'a bad node': anyAttempt([...SERVER_ERRORS, 'Error', 'TypeError'], (draw, most) =>
    Number((1 / draw.count(Math.ceil(1 / most), 20)).toFixed(3)),
  ),
  '429s at any rate': anyAttempt([429], (draw, most) => draw.scale(0.01, most)),
  'scattered bad items': badItems(scattered),
  'a run of bad items': badItems(inARow),
  'a job beside a caller in trouble'(draw) {
    const conditions = goodDay(draw, draw.count(10, 1000));
    const fault = drawFault(draw, ANY_ERROR, conditions.ms);
    const { caller, numbers } = drawJob(draw, conditions.ms);
    const limit = draw.chance(0.5) ? { workers: draw.count(30, 200) } : {};
    // The job's own calls outnumber the bad ones, even in a small pool, and leave them room.
    const rate = Number(
      Math.min(draw.scale(0.2, 3), 2000 / Math.max(conditions.ms, fault.ms!)).toPrecision(2),
    );
    const both = beside(requests(rate, 3600, { fault }), caller());
    return [scenario(both, { ...conditions, ...limit }), { ...numbers, rate, bad: fault }];
  },
  'requests beside bad items'(draw) {
    const { rate, seconds, conditions } = drawTraffic(draw);
    const { caller, fault, numbers } = jobWithBadItems(
      draw,
      conditions.ms,
      draw.oneOf([scattered, inARow]),
    );
    const both = together(requests(rate, seconds), caller);
    return [scenario(both, conditions), { rate, seconds, ...numbers, bad: fault }];
  },
};
