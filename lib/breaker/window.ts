import type { CoreSettings } from '../options/core.js';
import type { Clock } from './state.js';

/** The counted calls of the recent past. */
export abstract class Window {
  calls = 0;
  failures = 0;
  slow = 0;

  abstract record(failed: boolean, slow: boolean, clock: Clock): void;

  /** Forgets the calls that have grown too old by `now`. */
  expire(_now: number): void {}

  protected add(calls: number, failures: number, slow: number): void {
    this.calls += calls;
    this.failures += failures;
    this.slow += slow;
  }
}

export const createWindow = ({ slidingWindow: { type, size } }: CoreSettings): Window =>
  type === 'count' ? new CountWindow(size) : new TimeWindow(size);

const FAILED = 1;
const SLOW = 2;

class CountWindow extends Window {
  /** A ring of marks, made at the first bad call: until then every mark is zero. */
  private marks?: Uint8Array = undefined;
  private position = 0;

  constructor(private readonly size: number) {
    super();
  }

  record(failed: boolean, slow: boolean): void {
    if (this.calls < this.size) this.calls++;
    if (failed || slow) this.marks ??= new Uint8Array(this.size);
    if (!this.marks) return;

    const oldest = this.marks[this.position]!;
    this.add(0, +failed - (oldest & FAILED ? 1 : 0), +slow - (oldest & SLOW ? 1 : 0));
    this.marks[this.position] = (failed ? FAILED : 0) | (slow ? SLOW : 0);
    this.position = (this.position + 1) % this.size;
  }
}

const BUCKETS = 20;

/** Calls leave with their bucket: up to a twentieth of the window early, and never late. */
class TimeWindow extends Window {
  private readonly buckets: { start: number; calls: number; failures: number; slow: number }[] = [];

  constructor(private readonly size: number) {
    super();
  }

  record(failed: boolean, slow: boolean, clock: Clock): void {
    const now = clock();
    this.expire(now);
    let bucket = this.buckets.at(-1);
    if (!bucket || now >= bucket.start + this.size / BUCKETS) {
      bucket = { start: now, calls: 0, failures: 0, slow: 0 };
      this.buckets.push(bucket);
    }
    bucket.calls++;
    bucket.failures += +failed;
    bucket.slow += +slow;
    this.add(1, +failed, +slow);
  }

  override expire(now: number): void {
    while (this.buckets[0] && now >= this.buckets[0].start + this.size) {
      const { calls, failures, slow } = this.buckets.shift()!;
      this.add(-calls, -failures, -slow);
    }
  }
}
