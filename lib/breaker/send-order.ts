/** Between this many and twice as many of the latest failures are remembered. */
const FAILURES_KEPT = 512;
/** How far a cluster of failures is followed in each direction. */
const LONGEST_CLUSTER = 100;

/**
 * Where the recent failures stand in the order in which calls were sent. Answers come in another
 * order: in a batch the quick errors all arrive first and the timeouts last, so 10 failures among
 * 1,000 calls look consecutive. Here, a call that has not failed is presumed to succeed.
 */
export class SendOrder {
  private recent = new Set<number>();
  private older = new Set<number>();

  /** `position` is the call's number among the calls that count. */
  failed(position: number): void {
    if (this.recent.size >= FAILURES_KEPT) [this.older, this.recent] = [this.recent, new Set()];
    this.recent.add(position);
  }

  /** The length of the unbroken run of failures that `position` is in, up to `most`. */
  runAt(position: number, most: number): number {
    let [first, last] = [position, position];
    while (last - first + 1 < most && this.has(first - 1)) first--;
    while (last - first + 1 < most && this.has(last + 1)) last++;
    return last - first + 1;
  }

  /** The failures among the `calls` that end with `position`. */
  failuresUpTo(position: number, calls: number): number {
    let failures = 0;
    for (let back = 0; back < calls; back++) failures += Number(this.has(position - back));
    return failures;
  }

  /** The most by which failures outnumber successes, in any stretch around a failed call. */
  leadAt(position: number): number {
    return 1 + this.leadFrom(position, -1) + this.leadFrom(position, 1);
  }

  /** The share of calls that have failed within `reach` of a call, on either side, less `leftOut`. */
  shareAround(position: number, reach: number, sent: number, leftOut: number): number {
    const last = Math.min(sent, position + reach);
    const calls = Math.min(last, 2 * reach);
    return (this.failuresUpTo(last, calls) - leftOut) / Math.max(calls, reach);
  }

  private leadFrom(position: number, step: 1 | -1): number {
    let [lead, best] = [0, 0];
    for (let distance = 1; distance <= LONGEST_CLUSTER; distance++) {
      lead += this.has(position + step * distance) ? 1 : -1;
      best = Math.max(best, lead);
    }
    return best;
  }

  private has(position: number): boolean {
    return this.recent.has(position) || this.older.has(position);
  }
}
