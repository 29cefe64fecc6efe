/** Where the past is clean, so many failures in a row open the circuit. */
const LEAST_TO_OPEN = 10;
/** Runs that are due to chance are this many times their mean once in some thousands. */
const ALLOWANCE = 9;
/** The runs over which that mean is taken. */
const RUNS_KEPT = 30;
/** What each success leaves of the mean, so that a past which has been clean for long counts as clean. */
const FADING = 0.995;
/** An opening whose failures all came within `ms` was a burst, such as one page's calls, and more may come. */
const BURST = { ms: 400, recursWithinMs: 60_000, longestMs: 1000 };

/**
 * Says when to open on failures that may be one caller's own, such as a bug or a tenant's 429s: only
 * when no call succeeds, for much longer than is usual on this circuit.
 */
export class FailureRun {
  length = 0;
  /** Of the runs that a success has ended, without their first failure. */
  private mean = 0;
  /** The first run counts as one of three, since it may be chance. */
  private runs = 2;
  private countedAt = -Infinity;
  /** When the present trouble began, which may be several runs ago. */
  startedAt = 0;
  private burstMs = 0;
  private burstAt = -Infinity;

  get threshold(): number {
    return LEAST_TO_OPEN + Math.floor(ALLOWANCE * this.mean);
  }

  /** Whether the trouble is still no longer than another such burst would be. */
  mayBeBurst(now: number): boolean {
    return this.closedRecently(now) && now < this.startedAt + this.burstMs;
  }

  /** Whether the last failure was so long ago that, where bursts come, the next is another. */
  hasPaused(now: number): boolean {
    return this.closedRecently(now) && this.burstMs > 0 && now > this.countedAt + this.burstMs;
  }

  /** Ends an outage, whose first failed call was sent at `sentAt`, and whose last failed at `failedAt`. */
  closed(sentAt: number, failedAt: number): void {
    const wasBurst = failedAt - this.startedAt < BURST.ms;
    this.length = 0;
    this.burstAt = failedAt;
    this.burstMs = wasBurst ? Math.min(BURST.longestMs, 4 * (failedAt - sentAt)) : 0;
  }

  /** Calls that were in flight together may be one caller's burst, and count once. */
  failed(sentAt: number, now: number): void {
    if (sentAt < this.countedAt) return;
    this.countedAt = now;
    this.length++;
  }

  succeeded(): void {
    this.mean *= FADING;
    if (this.length === 0) return;
    this.runs = Math.min(RUNS_KEPT, this.runs + 1);
    this.mean += (this.length - 1 - this.mean) / this.runs;
    this.length = 0;
  }

  private closedRecently(now: number): boolean {
    return now < this.burstAt + BURST.recursWithinMs;
  }
}
