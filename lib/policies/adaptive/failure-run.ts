/** Where the past is clean, so many failures in a row open the circuit. */
const LEAST_TO_OPEN = 10;
/** Runs that are due to chance are this many times their mean once in some thousands. */
const ALLOWANCE = 9;
/** The runs over which that mean is taken. */
const RUNS_KEPT = 30;
/** What each success leaves of the mean, so that a past which has been clean for long counts as clean. */
const FADING = 0.995;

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

  get threshold(): number {
    return LEAST_TO_OPEN + Math.floor(ALLOWANCE * this.mean);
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
}
