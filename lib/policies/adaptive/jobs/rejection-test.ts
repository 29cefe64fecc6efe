/** Under overload, this share of the calls fails or more: slow start sends two for each answer. */
const OVERLOADED = 0.5;
/** The evidence that is enough, as a logarithm of odds. Less would take chance for overload. */
const ENOUGH = 6;
/** The usual share of failures is first taken to be this, as if seen over so many calls. */
const PRIOR_SHARE = 0.15;
const PRIOR_CALLS = 10;
const LEAST_SHARE = 0.01;
const MOST_SHARE = 0.3;
/** The calls over which the usual share is averaged. */
const MEMORY = 1000;

/**
 * Tells a dependency that turns calls away from one that fails now and then at any load. It is a
 * sequential likelihood-ratio test (CUSUM) of "half the calls fail" against the usual share. Calls
 * are taken in the order of sending, and those between two failures are presumed to succeed.
 */
export class RejectionTest {
  private evidence = 0;
  private lastSerial = 0;
  /** Failures that are not yet known to be chance. */
  private suspected = 0;
  private chanceFailures = PRIOR_SHARE * PRIOR_CALLS;
  private calls = PRIOR_CALLS;

  /** The failures in a row that it takes to show overload. */
  get failuresNeeded(): number {
    return Math.ceil(ENOUGH / Math.log(OVERLOADED / this.usualShare));
  }

  /** Takes a failed call's number in the order of sending. Returns whether it was turned away. */
  failed(serial: number): boolean {
    const between = Math.max(0, Math.abs(serial - this.lastSerial) - 1);
    this.lastSerial = serial;
    this.evidence += between * Math.log((1 - OVERLOADED) / (1 - this.usualShare));
    if (this.evidence <= 0) this.dismissSuspected();
    this.suspected++;
    this.evidence = Math.min(ENOUGH, this.evidence + Math.log(OVERLOADED / this.usualShare));
    if (this.evidence < ENOUGH) return false;
    this.suspected = 0;
    return true;
  }

  succeeded(): void {
    if (++this.calls < MEMORY) return;
    this.calls /= 2;
    this.chanceFailures /= 2;
  }

  get usualShare(): number {
    return Math.min(MOST_SHARE, Math.max(LEAST_SHARE, this.chanceFailures / this.calls));
  }

  private dismissSuspected(): void {
    this.chanceFailures += this.suspected;
    this.calls += this.suspected;
    this.evidence = this.suspected = 0;
  }
}
