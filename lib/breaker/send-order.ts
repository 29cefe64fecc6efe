/** Between this many and twice as many of the latest failed or ignored calls are remembered. */
const CALLS_KEPT = 512;
/** How far a cluster of failures is followed in each direction. */
const LONGEST_CLUSTER = 100;

type Mark = 'failure' | 'ignored';
type Direction = 1 | -1;

/**
 * Where the recent failures stand in the order in which calls were sent. Answers come in another
 * order: in a batch the quick errors all arrive first and the timeouts last, so 10 failures among
 * 1,000 calls look consecutive. Here, a call that has not failed is presumed to succeed, and one
 * that was ignored is passed over.
 */
export class SendOrder {
  private recent = new Map<number, Mark>();
  private older = new Map<number, Mark>();

  mark(position: number, mark: Mark): void {
    if (this.recent.size >= CALLS_KEPT) [this.older, this.recent] = [this.recent, new Map()];
    this.recent.set(position, mark);
  }

  /** The length of the unbroken run of failures that a failed call is in, up to about `most`. */
  runAt(position: number, most: number): number {
    const runFrom = (direction: Direction): number =>
      [...this.neighbours(position, direction, most), false].indexOf(false);
    return 1 + runFrom(-1) + runFrom(1);
  }

  /** The failures among the `calls` that end with `position`. */
  failuresUpTo(position: number, calls: number): number {
    return this.neighbours(position + 1, -1, calls).filter(Boolean).length;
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

  private leadFrom(position: number, direction: Direction): number {
    let [lead, best] = [0, 0];
    for (const failed of this.neighbours(position, direction, LONGEST_CLUSTER)) {
      lead += failed ? 1 : -1;
      best = Math.max(best, lead);
    }
    return best;
  }

  /** For each of the next `count` calls in one direction, whether it has failed. */
  private neighbours(position: number, direction: Direction, count: number): boolean[] {
    const failed: boolean[] = [];
    for (let next = position + direction; failed.length < count; next += direction) {
      const mark = this.recent.get(next) ?? this.older.get(next);
      if (mark !== 'ignored') failed.push(mark === 'failure');
    }
    return failed;
  }
}
