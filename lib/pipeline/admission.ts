import type { Outcome } from '../options/options.js';
import type { Attempt, Limiter, Refusal, Sink, Wait } from './contracts.js';

interface Applicant extends Attempt {
  readonly sink: Sink;
  admitted(now: number): void;
  refused(refusal: Refusal): void;
}

/** One attempt's way through its circuit's limiters, and its debts to them. */
export class Admission {
  /** A bit for each limiter that has yet to hear the verdict. */
  private unsettled = 0;
  /** A bit for each limiter that has yet to be released. */
  private held = 0;
  private stopWaiting?: () => void;

  constructor(
    private readonly attempt: Applicant,
    private readonly limiters: readonly Limiter[],
  ) {}

  get holdsAny(): boolean {
    return this.held !== 0;
  }

  proceed(): void {
    const { attempt, limiters } = this;
    const now = performance.now();
    for (let index = 0; index < limiters.length; index++) {
      if (this.unsettled & (1 << index)) continue;
      const answer = limiters[index]!.acquire(attempt, now);
      if (!answer) this.hold(index);
      // A listener has heard of a change of state just now, and may have cancelled the call.
      if (attempt.call.answered) return attempt.withdraw();
      if (typeof answer === 'function') return this.wait(answer, index);
      if (answer) return attempt.refused(answer);
    }
    attempt.admitted(now);
  }

  answered(): void {
    for (const limiter of this.limiters) limiter.answered?.(this.attempt);
    this.attempt.call.circuit.waitingRoom?.wake();
  }

  /** The breaker hears last, so that its listeners find the others up to date. */
  settle(outcome: Outcome, kept = 0): void {
    this.stopWaiting?.();
    this.stopWaiting = undefined;
    const due = this.unsettled & ~kept;
    this.unsettled &= kept;
    for (let index = this.limiters.length - 1; index >= 0; index--) {
      if (due & (1 << index)) this.limiters[index]!.settle?.(this.attempt, outcome);
    }
    if (due) this.attempt.call.circuit.waitingRoom?.wake();
  }

  release(kept = 0): void {
    const due = this.held & ~kept;
    this.held &= kept;
    for (let index = 0; due >> index; index++) {
      if (due & (1 << index)) this.limiters[index]!.release!(this.attempt);
    }
    if (due) this.attempt.call.circuit.waitingRoom?.wake();
  }

  hold(index: number): void {
    this.unsettled |= 1 << index;
    if (this.limiters[index]!.release) this.held |= 1 << index;
  }

  private wait(wait: Wait, index: number): void {
    const { attempt } = this;
    const { call } = attempt;
    if (attempt.sink.impatient) return attempt.refused({ reason: 'bulkhead' });
    const done = (refusal?: Refusal): void => {
      this.stopWaiting = undefined;
      if (refusal) return attempt.refused(refusal);
      this.hold(index);
      // The signal's other listeners may run before ours, and free what this was waiting for.
      if (call.options.signal?.aborted) return attempt.withdraw();
      if (!call.circuit.breaker.isCurrent(attempt.permit!)) this.startOver();
      this.proceed();
    };
    call.track(attempt);
    this.stopWaiting = wait(call.bind(done));
  }

  /** The circuit has changed during a wait, so the permit no longer holds. */
  private startOver(): void {
    const kept = this.limiters.reduce(
      (bits, { outlivesPermit }, index) => (outlivesPermit ? bits | (1 << index) : bits),
      0,
    );
    this.settle('ignored', kept);
    this.release(kept);
  }
}
