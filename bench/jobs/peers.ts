// The usual tools for a job. Each has the workload's timeout and as many attempts as we have.
// Live calls go past them, straight to the dependency.
import { EventEmitter, on } from 'node:events';
import Bottleneck from 'bottleneck';
import {
  bulkhead,
  circuitBreaker,
  ConsecutiveBreaker,
  ExponentialBackoff,
  handleAll,
  retry,
} from 'cockatiel';
import Opossum from 'opossum';
import pMap from 'p-map';
import pRetry from 'p-retry';
import type { Protect, Work } from '../drills/play.js';
import { toldMs } from '../settings.js';
import { overTimeout } from './contestants.js';
import { plainPool } from './control.js';
import type { Client, Contestant } from './play.js';
import { ATTEMPTS, capacityOf, type Job } from './workload.js';

/** For one instance. What is absent is left to the peer's default. */
export interface Tuning {
  readonly concurrency?: number;
  /** Calls a second, which only Bottleneck can keep to. */
  readonly rate?: number;
  /** The wait before the first retry, which doubles from there. */
  readonly delayMs?: number;
}

export interface Peer {
  readonly common: Tuning;
  readonly with: (tuning: Tuning) => Contestant;
}

const retrying =
  (protect: Protect, { delayMs }: Tuning): Protect =>
  (work) =>
    pRetry(() => protect(work), { retries: ATTEMPTS - 1, minTimeout: delayMs });

/** p-map reads its input as it comes, so that it can serve any of the callers. */
function mapping(protect: Protect, { concurrency }: Tuning): Protect {
  const input = new EventEmitter();
  const tasks = on(input, 'task') as AsyncIterable<[() => Promise<void>]>;
  void pMap(tasks, ([task]) => task(), { concurrency });
  return (work) =>
    new Promise((resolve, reject) => {
      input.emit('task', () => protect(work).then(resolve, reject));
    });
}

export const PEERS: Record<string, Peer> = {
  'p-map with p-retry': {
    common: { concurrency: 10 },
    with: (tuning) =>
      overTimeout((timed) => ({ patient: mapping(retrying(timed, tuning), tuning) })),
  },
  Bottleneck: {
    common: { concurrency: 10, rate: 10 },
    with: (tuning) =>
      overTimeout((timed) => {
        const { concurrency, rate = Infinity } = tuning;
        const limiter = new Bottleneck({ maxConcurrent: concurrency, minTime: 1000 / rate });
        return { patient: retrying((work) => limiter.schedule(() => timed(work)), tuning) };
      }),
  },
  cockatiel: {
    common: {},
    with: ({ concurrency = Infinity, delayMs }) =>
      overTimeout((timed) => {
        const backoff = new ExponentialBackoff(delayMs ? { initialDelay: delayMs } : {});
        // Its `maxAttempts` counts the retries.
        const retries = retry(handleAll, { maxAttempts: ATTEMPTS - 1, backoff });
        const slots = bulkhead(concurrency, Infinity);
        return { patient: (work) => slots.execute(() => retries.execute(() => timed(work))) };
      }),
  },
};

/** A breaker makes no call wait, so a job has the control's pool in front of it. */
const behind = (breaker: Protect): Client => ({ urgent: breaker, patient: plainPool(breaker) });

/** As its README sets it up. */
export const cockatielBreaker = overTimeout((timed) => {
  const breaker = circuitBreaker(handleAll, {
    breaker: new ConsecutiveBreaker(5),
    halfOpenAfter: 10_000,
  });
  return behind((work) => breaker.execute(() => timed(work)));
});

/** With its defaults, which have a timeout of 10 s unless it is told another. */
export const opossum = overTimeout((_, workload) => {
  const timeout = toldMs(workload);
  const breaker = new Opossum((work: Work) => work(), timeout < Infinity ? { timeout } : {});
  return behind((work) => breaker.fire(work));
});

/** With the longest, ten attempts outlast minutes of trouble. Limits are compared with the first. */
export const DELAYS_MS = [30, 1, 150, 1000];

/** The limits that someone who knew the dependency would try: around what it has room for. */
export function limitsFor(job: Job): Tuning[] {
  const { instances, items, size, ms, liveRate, quota } = job;
  const inHand = Math.ceil(Math.min(size, items) / instances);
  const room = (capacityOf(job) - liveRate) / instances;
  if (room === Infinity) return [{ concurrency: inHand }];
  const slots = (share: number): number =>
    Math.min(inHand, Math.max(1, Math.round((share * room * ms) / 1000)));
  return [1, 0.8, 1.5].map((share) => ({
    concurrency: slots(share),
    rate: quota && Math.min(1, share) * room,
  }));
}
