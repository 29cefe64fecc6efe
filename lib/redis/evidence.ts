import { failureKindOf } from '../classify/classify.js';
import { RECENT_MS } from './format.js';

/**
 * Failures that are closer together than this belong to one period of trouble, even with successes
 * between them. If it were shorter, a quiet instance could have no success inside such a period.
 */
const SAME_TROUBLE_MS = 10_000;

/** What this instance's own calls show about one circuit or key. Times are on the local clock. */
export class Evidence {
  /** When the latest successful call was sent. */
  succeededAt = -Infinity;
  /** When the latest failed call ended. */
  failedAt = -Infinity;
  /** When the first failed call of the present trouble was sent. */
  failingSince = -Infinity;
  /** How long the latest failure took. */
  failureMs = 0;
  failuresInARow = 0;
  /** The circuit opened because its calls went unanswered, and none has succeeded since. */
  silent = false;
  private throttledAt = -Infinity;

  /** Whether there were 429s among the latest failures. A dependency that sends them is not down. */
  get throttled(): boolean {
    return this.throttledAt > this.failedAt - RECENT_MS;
  }

  recordSuccess(sentAt: number): void {
    this.succeededAt = Math.max(this.succeededAt, sentAt);
    this.failuresInARow = 0;
    this.silent = false;
  }

  recordFailure(sentAt: number, failure: unknown): void {
    const now = performance.now();
    if (sentAt > this.failedAt + SAME_TROUBLE_MS) this.failingSince = sentAt;
    if (failureKindOf(failure) === 'throttled') this.throttledAt = now;
    this.failedAt = now;
    this.failureMs = now - sentAt;
    this.failuresInARow++;
  }

  /** Calls that hang count as failing, for all the time since the last one that was answered. */
  recordSilence(): void {
    const now = performance.now();
    if (!this.silent) this.failingSince = Math.max(this.succeededAt, now - SAME_TROUBLE_MS);
    this.failedAt = now;
    this.silent = true;
  }
}
