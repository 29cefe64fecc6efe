// A hint such as Retry-After may be meant for all calls, or only for one tenant or item. So it holds
// the other waiters back only until one of them, sent as a test, succeeds. After that, a hint is
// believed again only if it comes with a run of failures.

/** The first test goes after this share of the wait, or this long. Later would hold up a job in vain. */
const FIRST_TEST = { share: 0.02, ms: 1200 };
/** Each test comes this many times later than the last, so that most hints get only two. */
const TEST_GROWTH = 7.5;
/** A waiter's own hint binds it for longer. This is for those that have had none. */
const LONGEST_HOLD_MS = 600_000;

export class Hold {
  until = 0;
  private since = 0;
  private tests = 0;
  private isDoubted = false;

  /** Returns whether a hold has begun. */
  asked(ms: number, inARun: boolean, now: number): boolean {
    const begins = now >= this.until;
    if (ms === 0 || (begins && this.isDoubted && !inARun)) return false;
    if (begins) [this.since, this.tests, this.isDoubted] = [now, 0, false];
    // Some providers repeat the whole wait to every call, however much of it has passed.
    if (begins || ms > this.until - this.since) this.until = now + Math.min(ms, LONGEST_HOLD_MS);
    return begins;
  }

  /** The time until a waiter may go, as a test or because the hint is over. */
  roomIn(now: number): number {
    const { since, until, tests } = this;
    if (now >= until) return 0;
    const firstMs = Math.min(FIRST_TEST.ms, FIRST_TEST.share * (until - since));
    const testAt = since + firstMs * TEST_GROWTH ** tests;
    return Math.max(0, Math.min(until, testAt) - now);
  }

  sent(): void {
    this.tests++;
  }

  succeeded(sentAt: number): void {
    if (sentAt < this.since || sentAt >= this.until) return;
    this.until = this.since;
    this.isDoubted = true;
  }
}
