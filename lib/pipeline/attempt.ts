import type { Ticket } from '../breaker/adaptive/traffic.js';
import type { Permit } from '../breaker/state.js';
import { CallTimeoutError } from '../errors.js';
import type { Outcome } from '../options/options.js';
import { Admission } from './admission.js';
import { blameCancellation, blameFailure, nextSerial, type Suspect } from './blame.js';
import type { Cancellation } from './cancellation.js';
import type { Attempt, Call, HeadStart, Refusal, Result, Sink, Stage } from './contracts.js';
import { launchWithFault } from './fault.js';
import { refuse } from './refusal.js';
import { ABANDON_AFTER, Scope } from './scope.js';
import { afterWaitingAnswers, retire } from './timers.js';
import { judge, resultOf } from './verdict.js';

/** The innermost stage. */
export const attempt: Stage = (call, sink) => {
  const headStart = call.attempts === 0 ? call.headStart : undefined;
  const single = new SingleAttempt(call, sink, headStart?.scope);
  if (headStart) single.takeUp(headStart);
  else single.admission.proceed();
};

/**
 * One try at the work, with all that it holds: its limiters, its timer and its scope.
 *
 * It is `refused`, or `admitted` and launched. Then its work can `emit` a first value and `end`,
 * unless `timeOut` or `cancel` comes first. Whichever way it goes, its limiters get one verdict
 * through `count`, and are let go by `release` when the work has really ended.
 */
class SingleAttempt implements Attempt, Suspect {
  readonly admission: Admission;
  number = 0;
  serial = 0;
  answered = false;
  cancelled = false;
  startedAt?: number;
  waitingSince = NaN;
  durationMs = NaN;
  error: unknown;
  permit?: Permit;
  ticket?: Ticket;
  stop?: () => void;
  private timer?: NodeJS.Timeout;

  constructor(
    readonly call: Call,
    readonly sink: Sink,
    readonly scope: Scope = new Scope(call.circuit, call.enclosing, call.options.signal),
  ) {
    this.admission = new Admission(this, call.circuit.limiters);
  }

  admitted(now: number): void {
    const { call, scope } = this;
    const { circuit, options } = call;
    call.track(this);
    this.startedAt = this.waitingSince = now;
    this.serial = nextSerial();
    this.number = ++call.attempts;
    if (this.number === 1) circuit.budget.earn(circuit.settings.retryBudget);

    const timeout = options.timeout ?? circuit.settings.timeout;
    if (timeout) this.timer = setTimeout(onTimeout, timeout, this, timeout);
    const cancellable = timeout || options.signal || options.hedge || call.hasReader;
    if (!cancellable) scope.shareSignal();
    if (cancellable || call.enclosing) scope.needsContext = true;

    this.sink.started?.();
    // A listener may have cancelled the call by now.
    if (this.answered) this.end(true, undefined);
    else if (circuit.fault) launchWithFault(this, circuit.fault);
    else call.launch(this);
  }

  takeUp(head: HeadStart): void {
    head.attempt = this;
    this.permit = { generation: head.generation, probe: false, issuedAt: head.issuedAt };
    this.startedAt = this.waitingSince = head.issuedAt;
    this.serial = head.serial;
    this.number = ++this.call.attempts;
    this.admission.hold(0);
  }

  refused(refusal: Refusal): void {
    const { sink } = this;
    this.withdraw();
    if (sink.refused) sink.refused(refusal);
    else sink.settle(refuse(this.call, refusal));
  }

  withdraw(): void {
    this.startedAt = undefined;
    this.scope.end();
    this.count('ignored');
    this.release();
  }

  end(threw: boolean, value: unknown, outcome?: Outcome): void {
    const { answered, scope } = this;
    const { running } = scope;
    scope.end();
    const result =
      running && this.conclude(threw, value, outcome ?? judge(this.call.circuit, threw, value));
    this.release();
    if (result && !answered) this.sink.settle(result);
  }

  emit(value: unknown, judgedAtEnd: boolean): void {
    const outcome = judge(this.call.circuit, false, value);
    // The classifier may have cancelled the call.
    if (this.answered) return;
    if (!judgedAtEnd || outcome === 'failure') {
      this.scope.end();
      return this.sink.settle(this.conclude(false, value, outcome));
    }
    // A probe's place cannot wait for a long stream.
    if (this.permit!.probe) this.count(outcome);
    else this.stopClock();
    this.admission.answered();
    this.sink.settle(resultOf(this.call.circuit, false, value, outcome, this));
  }

  cancel(cancellation: Cancellation): void {
    this.cancelled = true;
    if (this.startedAt === undefined) return this.withdraw();
    if (!this.scope.running) return this.stop?.();
    const { circuit } = this.call;
    const satisfied = cancellation.left && this.answered;
    // One deadline counts once for a call, however many hedges it has.
    const blamed = !this.sink.impatient && blameCancellation(circuit, this, cancellation);
    this.abort(cancellation);
    if (blamed) this.count(judge(circuit, true, cancellation.reason));
    else this.count(satisfied ? 'success' : 'ignored');
    this.abandon();
  }

  expire(timeoutMs: number): void {
    if (this.answered) return;
    afterWaitingAnswers(this.waitingSince + timeoutMs, () => {
      if (!this.answered) this.sink.settle(this.timeOut(timeoutMs));
    });
  }

  timeOut(timeoutMs: number): Result {
    const { circuit } = this.call;
    const error = new CallTimeoutError(circuit.name, { key: circuit.key, timeoutMs });
    const cancellation = { reason: error, since: this.waitingSince };
    const blamed = blameCancellation(circuit, this, cancellation);
    this.abort(cancellation);
    const outcome = judge(circuit, true, error);
    circuit.note({ type: 'timeout', timeoutMs });
    this.count(blamed ? outcome : 'ignored');
    this.abandon();
    return resultOf(circuit, true, error, outcome, this);
  }

  count(outcome: Outcome): void {
    this.stopClock();
    this.admission.settle(outcome);
  }

  release(): void {
    this.clearTimer();
    this.admission.release();
  }

  private conclude(threw: boolean, value: unknown, outcome: Outcome): Result {
    const { circuit } = this.call;
    const result = resultOf(circuit, threw, value, outcome, this);
    this.error = result.error;
    if (!threw) this.scope.followCaller();
    this.count(outcome === 'failure' && !blameFailure(circuit, this, value) ? 'ignored' : outcome);
    return result;
  }

  private abort(cancellation: Cancellation): void {
    this.cancelled = true;
    this.stopClock();
    this.error = cancellation.reason;
    this.scope.cancel(cancellation);
  }

  private abandon(): void {
    this.stop?.();
    if (!this.admission.holdsAny) return;
    this.timer = setTimeout(() => this.release(), ABANDON_AFTER).unref();
  }

  private stopClock(): void {
    if (this.answered) return;
    this.answered = true;
    this.clearTimer();
    const { circuit } = this.call;
    if (circuit.timed && this.startedAt !== undefined) {
      this.durationMs = circuit.runtime.stalls.timeAwakeSince(this.startedAt);
    }
  }

  private clearTimer(): void {
    if (this.timer) retire(this.timer);
    this.timer = undefined;
  }
}

const onTimeout = (late: Attempt, timeoutMs: number): void => late.expire(timeoutMs);
