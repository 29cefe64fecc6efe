// Says when more calls fail than usual. It is a sequential likelihood-ratio test (CUSUM), which
// takes calls in the order of sending, since in a batch the quick errors all arrive first. The calls
// between two failures are presumed to succeed.

/** The rise to look for, as a share of the calls that usually succeed. */
const RISE = 0.3;
/** The evidence that is enough, as a logarithm of odds. Less would take chance for a rise. */
const ENOUGH = { plain: 6.8, expected: 3 };
/** More would make a noisy dependency's limit too slow to grow. */
const MOST_NEEDED = 4;
/** A guess at the usual share counts for as much as so many calls. */
const GUESSED_CALLS = 10;
const LEAST_SHARE = 0.01;
/** The calls over which the usual share is averaged. */
const MEMORY = 500;

/** The calls from one rise to the next. */
export interface Rise {
  readonly share: number;
  readonly successes: number;
}

export class Rejections {
  private evidence = 0;
  /** Failures that are not yet known to be chance. */
  private suspected = 0;
  private failuresSinceRise = 0;
  private chanceFailures = 0;
  private calls = 0;
  /** Positions in the order of sending. */
  private last = 0;
  private newest = 0;
  private countedUpTo = 0;
  /** Calls up to this one met the same load as those that showed the last rise. */
  private after = 0;

  /** `sent` is the position of the last call that has been sent. */
  constructor(usualShare: number, sent: number) {
    this.expect(usualShare, GUESSED_CALLS);
    this.startOver(sent);
  }

  get usualShare(): number {
    return Math.min(1 - LEAST_SHARE, Math.max(LEAST_SHARE, this.chanceFailures / this.calls));
  }

  /** The failures in a row that it takes to show a rise. */
  get failuresNeeded(): number {
    return Math.min(MOST_NEEDED, Math.ceil(ENOUGH.plain / weightOfFailure(this.usualShare)));
  }

  /** Returns whether there is a rise. `atLeast` is a share that is known to be usual. */
  failed(position: number, atLeast: number, isExpected: boolean): boolean {
    const enough = isExpected ? ENOUGH.expected : ENOUGH.plain;
    if (position <= this.after) return false;
    this.evidence += Math.max(0, Math.abs(position - this.last) - 1) * Math.log(1 - RISE);
    if (this.evidence <= 0) this.dismissSuspected(position - 1);
    this.last = position;
    this.newest = Math.max(this.newest, position);
    this.suspected++;
    this.failuresSinceRise++;
    const weight = weightOfFailure(Math.max(atLeast, this.usualShare));
    this.evidence = Math.min(enough, this.evidence + weight);
    return this.evidence === enough;
  }

  /** Looks for the next rise, among the calls after `sent`. */
  takeRise(sent: number): Rise {
    const { failuresSinceRise: failures } = this;
    const calls = this.newest - this.after;
    this.startOver(sent);
    return { share: failures / calls, successes: calls - failures };
  }

  /** So many fail whatever the load. */
  expect(share: number, calls = 3 * GUESSED_CALLS): void {
    this.calls = calls;
    this.chanceFailures = share * calls;
  }

  private startOver(sent: number): void {
    this.evidence = this.suspected = this.failuresSinceRise = 0;
    this.last = this.countedUpTo = this.after = sent;
  }

  private dismissSuspected(upTo: number): void {
    const calls = Math.max(0, upTo - this.countedUpTo);
    const kept = Math.exp(-calls / MEMORY);
    this.chanceFailures = kept * (this.chanceFailures + this.suspected);
    this.calls = kept * this.calls + calls;
    this.countedUpTo += calls;
    this.evidence = this.suspected = 0;
  }
}

const weightOfFailure = (usual: number): number => Math.log(1 + (RISE * (1 - usual)) / usual);
