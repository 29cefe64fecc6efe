import type { Permit } from '../breaker/state.js';
import { isRefused } from '../classify/classify.js';
import { CallTimeoutError } from '../errors.js';
import type { Outcome } from '../options/options.js';
import { Admission } from './admission.js';
import type { Attempt, Call, Refusal, Result, Sink, Stage } from './contracts.js';
import { refuse } from './refusal.js';
import { retire } from './retire.js';
import { ABANDON_AFTER, type Cancellation, Scope } from './scope.js';
import { errorOf, judge } from './verdict.js';

/** The innermost stage. */
export const attempt: Stage = (call, sink) => new SingleAttempt(call, sink).start();

/** One try at the work, with all that it holds: its limiters, its timer and its scope. */
class SingleAttempt implements Attempt {
  readonly scope: Scope;
  readonly number: number;
  answered = false;
  startedAt?: number;
  durationMs = NaN;
  error: unknown;
  permit?: Permit;
  stop?: () => void;
  private timer?: NodeJS.Timeout;
  private readonly admission: Admission;

  constructor(
    readonly call: Call,
    private readonly sink: Sink,
  ) {
    this.scope = new Scope(call.enclosing);
    this.number = ++call.attempts;
    this.admission = new Admission(this, call.circuit.limiters);
  }

  start(): void {
    this.call.track(this);
    this.admission.proceed();
  }

  admitted(now: number): void {
    const { circuit, options } = this.call;
    this.startedAt = now;
    if (this.number === 1) circuit.budget.earn(circuit.settings.retryBudget);
    const timeout = options.timeout ?? circuit.settings.timeout;
    if (timeout) this.timer = setTimeout(() => this.timeOut(timeout), timeout);
    if (timeout || options.signal) this.scope.needsContext = true;
    this.call.launch(this);
  }

  refused(refusal: Refusal): void {
    this.withdraw();
    this.sink.settle(refuse(this.call, refusal));
  }

  withdraw(): void {
    this.startedAt = undefined;
    this.scope.end();
    this.count('ignored');
    this.release();
  }

  end(threw: boolean, value: unknown): void {
    this.scope.end();
    const result = this.answered ? undefined : this.conclude(threw, value);
    this.release();
    if (result) this.sink.settle(result);
  }

  emit(value: unknown): void {
    this.scope.end();
    this.sink.settle(this.conclude(false, value));
  }

  release(): void {
    this.clearTimer();
    this.admission.release();
  }

  /** A timeout further out is blamed only on an attempt that had half of its time. */
  cancel(cancellation: Cancellation): void {
    if (this.startedAt === undefined) return this.withdraw();
    if (this.scope.running) {
      const { since = -Infinity, reason } = cancellation;
      const blamed = this.startedAt <= (since + performance.now()) / 2;
      this.abort(cancellation);
      this.error = reason;
      this.count(blamed ? 'failure' : 'ignored');
      this.abandon();
    } else this.stop?.();
  }

  private timeOut(timeoutMs: number): void {
    if (this.answered) return;
    const { circuit } = this.call;
    const error = new CallTimeoutError(circuit.name, { key: circuit.key, timeoutMs });
    this.abort({ reason: error, since: this.startedAt });
    circuit.note({ type: 'timeout', timeoutMs });
    const result = this.conclude(true, error);
    this.abandon();
    this.sink.settle(result);
  }

  private abort(cancellation: Cancellation): void {
    this.answered = true;
    this.scope.cancel(cancellation);
  }

  private abandon(): void {
    this.stop?.();
    if (!this.admission.holdsAny) return;
    this.timer = setTimeout(() => this.release(), ABANDON_AFTER).unref();
  }

  private conclude(threw: boolean, value: unknown): Result {
    const outcome = judge(this.call.circuit, threw, value);
    const failed = outcome === 'failure';
    const error = (this.error = failed ? errorOf(this.call.circuit, threw, value) : value);
    this.count(outcome);
    const kind = failed ? 'failure' : threw && isRefused(value) ? 'refusal' : 'answer';
    return { kind, threw, value, error, attempt: this };
  }

  private count(outcome: Outcome): void {
    this.answered = true;
    this.clearTimer();
    if (this.call.circuit.timed) this.durationMs = performance.now() - this.startedAt!;
    this.admission.settle(outcome);
  }

  private clearTimer(): void {
    if (this.timer) retire(this.timer);
    this.timer = undefined;
  }
}
