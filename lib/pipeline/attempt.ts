import { discard } from '../classify/response.js';
import { CallTimeoutError } from '../errors.js';
import type { Outcome } from '../options/options.js';
import { Admission } from './admission.js';
import {
  cancellationCounts,
  countedOutcome,
  isForeignAbort,
  nextSerial,
  type FailedAttempt,
} from './attribution.js';
import type { Cancellation } from './cancellation.js';
import type { Attempt, Call, Refusal, Result, Sink, Stage, Timed } from './contracts.js';
import { launchWithFault } from './fault.js';
import { callerError, refuse } from './refusal.js';
import { hasFailed, lateResult, outcomeOf, recordedAs, resultOf } from './result.js';
import { ABANDON_AFTER, Scope } from './scope.js';
import { afterWaitingAnswers, clearTimerLazily, microtask } from './timers.js';

/** The innermost stage. */
export const runAttempt: Stage = (call, sink) => {
  if (call.cancellation) call.passOnCancellation(sink);
  else new SingleAttempt(call, sink).admission.arrive();
};

/**
 * One try at the work, with all that it holds: its permits, its timer and its scope.
 *
 * It is `refused`, or `admitted` and launched. Then its work can `emit` a first value and `end`,
 * unless `timeOut` or `cancel` comes first. Whichever way it goes, its permits hear one outcome
 * through `record`, and are let go by `release` when the work has really ended.
 *
 * A cooperative attempt is cancelled and recorded like any other, but stays unanswered until its
 * work ends or gives a first value. Only then does its sink hear a result.
 */
class SingleAttempt implements Attempt, FailedAttempt, Timed {
  readonly admission: Admission;
  readonly scope: Scope;
  /** Counts from 1 within its call, and is 0 until it starts. */
  number = 0;
  serial = 0;
  answered = false;
  cancelled = false;
  waitingSince = Infinity;
  stop?: () => void = undefined;
  /** What stands for its failure. */
  private error: unknown = undefined;
  private firstItemMs?: number = undefined;
  private timer?: NodeJS.Timeout = undefined;

  constructor(
    readonly call: Call,
    readonly sink: Sink,
  ) {
    this.scope = new Scope(call.circuit, call.enclosing, call.work.signal);
    this.admission = new Admission(this);
  }

  admitted(now: number): void {
    const { call, scope } = this;
    const { circuit } = call;
    if (!this.admission.waiting) call.track(this);
    circuit.breaker.sent(this.admission.breakerPermit!);
    this.waitingSince = now;
    this.serial = nextSerial();
    this.number = ++call.attempts;
    if (this.number === 1) circuit.budget.earn(circuit.settings.retryBudget);

    const { timeout, detached } = call.options;
    if (timeout) {
      this.timer = setTimeout(onTimeout, timeout, this, timeout);
      scope.startedAt = now;
      scope.timeoutMs = timeout;
    }
    scope.cutoff = call.cutoff;
    if (timeout || call.cancellable) scope.cancellable = true;
    else scope.shareSignal();
    scope.cooperative = call.cooperative;
    scope.needsContext ||= scope.cancellable || call.cooperative || !!(call.enclosing ?? detached);

    this.sink.started?.();
    // A listener may have cancelled the call by now.
    if (this.answered) this.end(true, undefined);
    else if (circuit.fault) launchWithFault(this, circuit.fault);
    else this.launch();
  }

  launch(): void {
    const { call } = this;
    call.awaitsWork = call.cooperative;
    call.launch(this);
  }

  refused(refusal: Refusal): void {
    const { sink } = this;
    this.withdraw();
    if (sink.optional) sink.optional.refused();
    else sink.settle(refusal.error ? callerError(refusal.error) : refuse(this.call, refusal));
  }

  withdraw(): void {
    if (this.number > 0) this.call.awaitsWork = false;
    this.answered = true;
    this.scope.end();
    this.admission.refund();
    this.number = 0;
    this.release();
  }

  end(threw: boolean, value: unknown): void {
    const { answered, scope } = this;
    const { running } = scope;
    // Nobody will read a response that comes when its attempt has been given up.
    if (answered && this.cancelled) void discard(value);
    scope.end();
    if (!answered && !running) {
      this.release();
      return this.settleLate(threw, value);
    }
    const result = running && this.conclude(resultOf(this.call.circuit, threw, value, this));
    this.release();
    if (result && !answered) this.sink.settle(result);
  }

  emit(value: unknown, judgedAtEnd: boolean): void {
    const result = resultOf(this.call.circuit, false, value, this);
    // The classifier may have cancelled the call.
    if (this.answered) return;
    if (this.cancelled) return this.emitLate(value);
    if (!judgedAtEnd || hasFailed(result.outcome)) {
      this.scope.end();
      return this.sink.settle(this.conclude(result));
    }
    this.firstItemMs = this.durationMs();
    this.scope.timeoutMs = 0;
    this.stopClock();
    // The next probe cannot wait for a long stream.
    if (this.admission.breakerPermit!.probe) this.record(result.outcome);
    else this.admission.firstItem();
    this.sink.settle(result);
  }

  cancel(cancellation: Cancellation): void {
    const { answered, call } = this;
    this.cancelled = true;
    if (this.number === 0) this.withdraw();
    else if (this.scope.running) this.cancelWork(cancellation);
    else if (!call.awaitsWork) this.stop?.();
    if (!answered) call.passOnCancellation(this.sink);
  }

  /** Its time is up, unless its answer is waiting to be read. */
  expire(timeoutMs: number): void {
    if (this.answered) return;
    afterWaitingAnswers(this.waitingSince + timeoutMs, () => {
      if (this.answered || this.cancelled) return;
      const { awaitsWork } = this.call;
      const result = this.timeOut(timeoutMs);
      if (!awaitsWork) this.sink.settle(result);
    });
  }

  timeOut(timeoutMs: number): Result {
    const { circuit } = this.call;
    const error = new CallTimeoutError(circuit.name, { key: circuit.key, timeoutMs });
    const cancellation = { reason: error, since: this.waitingSince };
    const counts = cancellationCounts(circuit, this, cancellation);
    this.abort(cancellation);
    const result = resultOf(circuit, true, error, this);
    circuit.note({ type: 'timeout', timeoutMs });
    this.record(counts ? result.outcome : 'ignored');
    this.abandon();
    return result;
  }

  record(outcome: Outcome): void {
    this.admission.record(recordedAs(outcome), this.error);
  }

  release(): void {
    this.clearTimer();
    this.admission.release();
  }

  durationMs(): number {
    if (this.firstItemMs !== undefined) return this.firstItemMs;
    const awakeMs = this.call.circuit.runtime.lag.timeAwakeSince(this.waitingSince);
    return Math.max(0, awakeMs - this.scope.queuedMs);
  }

  private conclude(result: Result): Result {
    this.error = result.error;
    if (!result.threw) this.scope.returned(result.value);
    this.stopClock();
    this.record(countedOutcome(this.call.circuit, this, result));
    const foreign =
      result.threw && result.outcome !== 'success' && isForeignAbort(this, result.value);
    return foreign ? { ...result, outcome: 'failure', foreign } : result;
  }

  /** Its outcome was recorded as it was cancelled. */
  private settleLate(threw: boolean, value: unknown): void {
    this.cancelled = false;
    this.stopClock();
    this.call.passOnLateResult(this.sink, lateResult(this, threw, value));
  }

  /** A stream outlives a timeout for its first value, but not the cancellation of its call. */
  private emitLate(value: unknown): void {
    const { call } = this;
    const { cancellation } = call;
    this.scope.end();
    this.settleLate(false, value);
    // A source that has only this value to give completes first.
    if (cancellation) microtask(() => call.cancel(cancellation));
  }

  private cancelWork(cancellation: Cancellation): void {
    const { circuit, cutoff } = this.call;
    const satisfied = cancellation.left && this.answered;
    // One deadline counts once for a call, however many hedges it has.
    const counts = !this.sink.optional && cancellationCounts(circuit, this, cancellation);
    const timedOut = cutoff !== undefined && cutoff === cancellation.cutoff && !this.sink.optional;
    this.abort(cancellation);
    if (timedOut) {
      const { timeoutMs } = cancellation.reason as CallTimeoutError;
      circuit.note({ type: 'timeout', timeoutMs });
    }
    if (counts) this.record(outcomeOf(circuit, true, cancellation.reason));
    else this.record(satisfied ? 'success' : 'ignored');
    this.abandon();
  }

  private abort(cancellation: Cancellation): void {
    const { awaitsWork } = this.call;
    this.cancelled = true;
    if (awaitsWork) this.clearTimer();
    else this.stopClock();
    this.error = cancellation.reason;
    this.scope.cancel(cancellation, awaitsWork);
  }

  /** Work that ignores its signal keeps its slot, but not for ever. */
  private abandon(): void {
    if (!this.call.awaitsWork) this.stop?.();
    if (!this.admission.holdsSlot) return;
    this.timer = setTimeout(() => this.release(), ABANDON_AFTER).unref();
  }

  private stopClock(): void {
    if (this.answered) return;
    this.answered = true;
    this.call.awaitsWork = false;
    this.clearTimer();
  }

  private clearTimer(): void {
    if (this.timer) clearTimerLazily(this.timer);
    this.timer = undefined;
  }
}

const onTimeout = (late: SingleAttempt, timeoutMs: number): void => late.expire(timeoutMs);
