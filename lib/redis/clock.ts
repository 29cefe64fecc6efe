import { toWallTime } from '../events/reports.js';

/**
 * Estimates Redis's clock as an offset from `performance.now()`, the local clock, so that no
 * instance's wall clock matters. Each reply narrows the estimate, as in Cristian's algorithm.
 */
export class RedisClock {
  /** Until Redis has answered, the wall clock stands in. */
  private offset = performance.timeOrigin;

  now(): number {
    return this.fromLocal(performance.now());
  }

  fromLocal(local: number): number {
    return local + this.offset;
  }

  toLocal(time: number): number {
    return time - this.offset;
  }

  toWall(time: number): number {
    return toWallTime(this.toLocal(time));
  }

  /** Redis read `time` between `sentAt` and now. The offset moves only as far as that requires. */
  calibrate(time: number, sentAt: number): void {
    this.offset = Math.min(Math.max(this.offset, time - performance.now()), time - sentAt);
  }
}
