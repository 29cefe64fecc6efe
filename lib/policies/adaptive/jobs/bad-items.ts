import type { Attempt, Call } from '../../../pipeline/contracts.js';
import type { SentCall } from '../traffic.js';

/** Two failures of one item happen by chance, or because the job sent too much twice. */
const ATTEMPTS_TO_TELL = 3;

/**
 * Tells the items that fail by their own fault, such as a record that the dependency chokes on.
 * They are all that is left at the end of a batch, where their retries would look like an outage.
 */
export class BadItems {
  /** The number, in the order of sending, of each call's first attempt that failed. */
  private readonly firstFailures = new WeakMap<Call, number>();
  private newestSucceeded = 0;
  private lastFailed?: number = undefined;

  succeeded({ serial }: SentCall): void {
    this.newestSucceeded = Math.max(this.newestSucceeded, serial);
  }

  /**
   * Takes a failed attempt. Its item is `bad` if it keeps failing although later calls succeed. The
   * failure is `repeated` if the last was the same item's, and then says nothing new about load.
   */
  failed(attempt: Attempt, { serial }: SentCall): 'bad' | 'repeated' | undefined {
    const first = this.firstFailures.get(attempt.call) ?? serial;
    const repeated = first === this.lastFailed;
    this.firstFailures.set(attempt.call, first);
    this.lastFailed = first;
    if (attempt.number >= ATTEMPTS_TO_TELL && this.newestSucceeded > first) return 'bad';
    return repeated ? 'repeated' : undefined;
  }
}
