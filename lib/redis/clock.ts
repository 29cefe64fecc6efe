/** Enough to span a few milliseconds. */
const SAMPLES = 20_000;

/** `Date.now()` rounds down, which would put two instances' entries of one millisecond out of order. */
function wallOffset(): number {
  let offset = -Infinity;
  for (let i = 0; i < SAMPLES; i++) offset = Math.max(offset, Date.now() - performance.now());
  return offset;
}

/** Redis's clock, followed by the monotonic one, so that no instance's wall clock matters. */
export class Clock {
  /** Until Redis has answered, the wall clock stands in. */
  private offset = wallOffset();

  now(): number {
    return this.fromLocal(performance.now());
  }

  fromLocal(local: number): number {
    return local + this.offset;
  }

  /** A time of Redis's, on this instance's wall clock. */
  toWall(time: number): number {
    return Math.round(Date.now() - (this.now() - time));
  }

  /** Redis read `time` between `sentAt` and now. An offset that allows for that is kept. */
  calibrate(time: number, sentAt: number): void {
    this.offset = Math.min(Math.max(this.offset, time - performance.now()), time - sentAt);
  }
}
