// The least time of a job is what an all-knowing client with the same caller needs, plus ten calls'
// time for getting started. That client knows the capacity, the quota and when the dependency is
// down, and retries without delay. It cannot know which attempt will fail, hang or be slow.
import { Agenda } from '../agenda.js';
import { isDown, type Item, itemOf, luckOf, succeeds } from './luck.js';
import { meterOf } from './quota.js';
import { ATTEMPTS, capacityOf, type Job } from './workload.js';

export interface Least {
  readonly seconds: number;
  /** The failed attempts that no client could avoid, but for those of hopeless items. */
  readonly failures: number;
}

const START_CALLS = 10;

const startMs = (job: Job): number => START_CALLS * job.ms;

/**
 * The least time if work flowed evenly. That is close for a pool or one `Promise.all` with even
 * latency. It overlooks bursts, timeouts, and waits for the slowest call of a slice or a job.
 */
export function steadySeconds(job: Job): number {
  const { items, size, ms, restMs = 0, liveRate, failure, hang } = job;
  const demand = (1000 * Math.min(size, items)) / (ms + restMs);
  const rate = (1 - failure) * (1 - hang) * Math.min(demand, capacityOf(job) - liveRate);
  const workMs = (1000 * items) / rate;
  const interrupted = job.incident && job.incident.from * 1000 < workMs;
  const downMs = interrupted && job.incident.kind !== 'slowdown' ? job.incident.seconds * 1000 : 0;
  return (workMs + downMs + startMs(job)) / 1000;
}

/** The dependency's diary, in which attempts are booked in the order of their start. */
class Bookings {
  private readonly meter;
  private readonly busyUntil = new Agenda<void>();
  private lastStart = 0;

  constructor(private readonly job: Job) {
    this.meter = meterOf(job.quota);
  }

  /** The first time from `readyAt` on with a free worker, room in the quota and no outage. */
  firstStart(readyAt: number): number {
    const { job, busyUntil } = this;
    const workerAt = busyUntil.size < job.workers ? 0 : busyUntil.nextAt;
    const at = this.meter.roomAt(Math.max(readyAt, workerAt, this.lastStart));
    return isDown(job, at) ? (job.incident!.from + job.incident!.seconds) * 1000 : at;
  }

  book(at: number, serviceMs: number): void {
    this.lastStart = at;
    this.meter.spend(at);
    if (this.busyUntil.size >= this.job.workers) this.busyUntil.take();
    this.busyUntil.add(at + serviceMs, undefined);
  }
}

/** Works out the all-knowing client's run attempt by attempt, with the luck of `seed`. */
export function leastOf(job: Job, seed: number): Least {
  const { items, size, restMs, liveRate, timeoutMs } = job;
  const bookings = new Bookings(job);
  /** Retries, and as `undefined` the times at which the caller takes its next item. */
  const ready = new Agenda<Item | undefined>();
  const least = { ms: 0, failures: 0 };
  let [offered, taken, finished, sliceEnd] = [0, 0, 0, 0];
  let liveAt = 1000 / liveRate;

  function offer(count: number, at: number): void {
    for (let i = 0; i < count && offered < items; i++, offered++) ready.add(at, undefined);
  }

  function finish(at: number): void {
    if (restMs === undefined) return ready.add(at, undefined);
    sliceEnd = Math.max(sliceEnd, at);
    if (++finished === offered) offer(size, sliceEnd + restMs);
  }

  offer(size, 0);
  while (ready.size > 0) {
    const start = bookings.firstStart(ready.nextAt);
    if (liveAt <= start) {
      bookings.book(bookings.firstStart(liveAt), job.ms);
      liveAt += 1000 / liveRate;
      continue;
    }
    const item = ready.take() ?? (taken < items ? itemOf(job, seed, taken++) : undefined);
    if (!item) continue;
    const luck = luckOf(job, item, start);
    const end = start + Math.min(luck.hangs ? Infinity : luck.serviceMs, timeoutMs);
    item.draws++;
    if (!luck.hangs) bookings.book(start, luck.serviceMs);

    if (succeeds(luck, job)) {
      least.ms = Math.max(least.ms, end);
      finish(end);
    } else if (item.hopeless) {
      if (item.draws === 1) finish(end);
      if (item.draws < ATTEMPTS) ready.add(end, item);
    } else {
      least.failures++;
      ready.add(end, item);
    }
  }
  return { seconds: (least.ms + startMs(job)) / 1000, failures: least.failures };
}
