import type { Attempt, Result } from '../contracts.js';
import { ABANDON_AFTER } from '../scope.js';
import { afterWaitingAnswers } from '../timers.js';

/**
 * Watches a stream after its first item, for a source that stalls and a reader who never comes
 * back. One timer serves all the items, and is moved only when it falls due.
 */
export class IdleWatch {
  private deadline = Infinity;
  private timerDueAt = Infinity;
  private timer?: NodeJS.Timeout = undefined;

  constructor(
    private readonly attempt: Attempt,
    private readonly idleTimeout: number,
    private readonly fail: (result: Result) => void,
    private readonly readerAway?: () => void,
  ) {}

  asked(): void {
    const now = (this.attempt.waitingSince = performance.now());
    this.attempt.scope.queueTime?.restart(now);
    this.expect(now + this.idleTimeout, now);
  }

  received(): void {
    const now = performance.now();
    this.attempt.waitingSince = Infinity;
    this.expect(now + ABANDON_AFTER, now);
  }

  stop(): void {
    clearTimeout(this.timer);
    this.deadline = Infinity;
    this.timerDueAt = -Infinity;
  }

  private expect(deadline: number, now: number): void {
    this.deadline = deadline;
    if (deadline >= this.timerDueAt) return;
    clearTimeout(this.timer);
    this.timerDueAt = deadline;
    this.timer = setTimeout(() => this.check(), Math.ceil(deadline - now));
    if (this.attempt.waitingSince === Infinity) this.timer.unref();
  }

  private check(): void {
    const { attempt, deadline } = this;
    const now = performance.now();
    this.timerDueAt = Infinity;
    if (now < deadline) return this.expect(deadline, now);
    if (attempt.waitingSince === Infinity) {
      // The reader may only be slow, so the stream stays open without its slot.
      attempt.record('success');
      attempt.release();
      return this.readerAway?.();
    }
    afterWaitingAnswers(deadline, () => {
      if (this.deadline === deadline) this.fail(attempt.timeOut(this.idleTimeout));
    });
  }
}
