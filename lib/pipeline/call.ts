import type { Outcome } from '../options/options.js';
import { unwatch, watch } from './abort-watch.js';
import { Admission } from './admission.js';
import { Attempt } from './attempt.js';
import { isTimeoutReason } from '../classify/classify.js';
import { BulkheadFullError, CallTimeoutError, CircuitOpenError, isRefusal } from '../errors.js';
import type { Gate, Plan } from './gate.js';
import { failureOf, judge } from './judge.js';
import { discard, retryAfterOf } from '../classify/response.js';
import { retryDelay } from './retry.js';

/** What to run: a method with its instance and arguments, or a function given to `execute`. */
export interface Work {
  readonly self: unknown;
  readonly args: readonly unknown[];
  run(attempt: Attempt): unknown;
}

/**
 * One call, from its first attempt to its answer: `fallback(retry(breaker(bulkhead(timeout))))`.
 * Every rule is here once. A subclass only starts the work and delivers the answer.
 */
export abstract class Call extends Admission {
  private answered = false;
  private lastError: unknown;

  constructor(
    gate: Gate,
    private readonly plan: Plan,
    protected readonly work: Work,
  ) {
    super(gate);
  }

  /** Starts the work, and calls `conclude` with its first result. */
  protected abstract launch(attempt: Attempt, needsContext: boolean): void;
  protected abstract resolve(value: unknown): void;
  protected abstract reject(error: unknown): void;
  protected abstract recover(fallback: () => unknown): void;

  start(): void {
    const { gate, plan, enclosing } = this;
    gate.callStarted();
    if (plan.fallback || (plan.retry ?? gate.settings.retry)) this.keepScope();
    if (enclosing?.aborted) return this.cutOff(enclosing);
    if (plan.signal?.aborted) return this.cancel(plan.signal.reason);
    if (enclosing) (enclosing.nested ??= new Set()).add(this);
    if (plan.signal) watch(plan.signal, this);
    this.begin(1);
  }

  /** The caller's signal has aborted. Its deadline is a failure, and any other reason is not. */
  cancel(reason: unknown): void {
    const timedOut = isTimeoutReason(reason);
    const unanswered = this.interrupt(timedOut ? 'failure' : 'ignored', reason);
    if (!(unanswered && timedOut && this.fallBack(reason))) this.reject(reason);
  }

  /** The attempt around this call has aborted. Its timeout is blamed on who used half the time. */
  cutOff({ aborted, startedAt }: Attempt): void {
    const halfTime = (startedAt! + performance.now()) / 2;
    const ownStart = this.attempt?.startedAt ?? Infinity;
    const blamed = isTimeoutReason(aborted!.reason) && ownStart <= halfTime;
    this.interrupt(blamed ? 'failure' : 'ignored', aborted!.reason);
    this.reject(aborted!.reason);
  }

  /** Stops the call wherever it is. Returns whether it was still without an answer. */
  protected interrupt(outcome: Outcome, reason: unknown): boolean {
    if (this.answered) return false;
    this.answered = true;
    this.stopWaiting?.();
    const { attempt } = this;
    if (!attempt || attempt.settled) return true;
    if (attempt.startedAt === undefined) {
      this.withdraw(attempt);
    } else {
      attempt.abort(reason);
      this.gate.settle(attempt.permit!, outcome, attempt.startedAt, reason);
      attempt.stop?.();
    }
    return true;
  }

  /** Lets go of signals and circuit. A subclass calls it once, when nothing is left to cancel. */
  protected finish(): void {
    this.enclosing?.nested?.delete(this);
    if (this.plan.signal) unwatch(this.plan.signal, this);
    this.gate.callEnded();
  }

  protected admitted(attempt: Attempt, now: number): void {
    const { gate, plan } = this;
    attempt.startedAt = now;
    if (attempt.number === 1) gate.budget.earn(gate.settings.retryBudget);
    const timeout = plan.timeout ?? gate.settings.timeout;
    if (timeout) attempt.timer = setTimeout(() => this.timeOut(attempt, timeout), timeout);
    // Once a context is entered, every `await` in the process pays for it.
    this.launch(attempt, Boolean(timeout || plan.signal || attempt.slot || attempt.permit!.probe));
  }

  protected refused(reason: 'open' | 'bulkhead'): void {
    const { gate } = this;
    const { name, key } = gate;
    const cause = this.lastError;
    const error =
      reason === 'bulkhead'
        ? new BulkheadFullError(name, { key, cause })
        : new CircuitOpenError(name, { key, cause, retryAfterMs: gate.retryAfterMs() });
    gate.note({ type: 'refused', reason });
    if (this.answered) return;
    this.answered = true;
    if (!this.fallBack(error)) this.reject(error);
  }

  /** Counts an attempt's result, then retries, falls back or answers. */
  protected conclude(attempt: Attempt, threw: boolean, value: unknown, workEnded: boolean): void {
    const { gate } = this;
    attempt.settle();
    const outcome = judge(gate, threw, value);
    const failed = outcome === 'failure';
    const error = failureOf(gate, outcome, threw, value);
    gate.settle(attempt.permit!, outcome, attempt.startedAt!, error);
    if (workEnded) attempt.freeSlot();
    if (failed && !this.answered && this.retry(attempt, error, value)) return;
    // A listener or predicate may have cancelled the call by now.
    if (this.answered) return;

    this.answered = true;
    if ((failed || (threw && isRefusal(error))) && this.fallBack(error)) return;
    if (threw) this.reject(value);
    else this.resolve(value);
  }

  /** Counts work that ended well with no value to judge. */
  protected succeedEmpty(attempt: Attempt): void {
    this.answered = true;
    attempt.settle();
    this.gate.settle(attempt.permit!, 'success', attempt.startedAt!, undefined);
  }

  private begin(number: number): void {
    this.attempt = new Attempt(number, this.gate, this.enclosing);
    this.admit(this.attempt);
  }

  private timeOut(attempt: Attempt, timeoutMs: number): void {
    if (attempt.settled) return;
    const error = new CallTimeoutError(this.gate.name, { key: this.gate.key, timeoutMs });
    attempt.abort(error);
    this.gate.note({ type: 'timeout', timeoutMs });
    this.conclude(attempt, true, error, false);
    attempt.stop?.();
  }

  /** Returns whether it has taken the call over. */
  private retry(attempt: Attempt, error: unknown, value: unknown): boolean {
    const { gate } = this;
    const retry = this.plan.retry ?? gate.settings.retry;
    if (!retry || attempt.number >= retry.attempts) return false;
    const { retryIf } = retry;
    if (retryIf && !gate.safely('retryIf', () => retryIf(error, attempt.number))) return false;
    const asked = gate.safely('Retry-After', () => retryAfterOf(value)) ?? 0;
    const delayMs = retryDelay(retry, attempt.number, asked);
    if (delayMs === undefined || this.answered) return false;

    const now = performance.now();
    const open = gate.breaker.phaseAt(now).state === 'open' && gate.breaker.enforcing;
    if (!open && !gate.budget.spend(gate.settings.retryBudget, now)) return false;
    this.lastError = error;
    void discard(value);
    attempt.stop?.();
    if (open) {
      this.refused('open');
    } else if (!this.answered) {
      const timer = setTimeout(() => this.inScope(() => this.begin(attempt.number + 1)), delayMs);
      this.stopWaiting = () => clearTimeout(timer);
      gate.note({ type: 'retry', attempt: attempt.number + 1, delayMs });
    }
    return true;
  }

  /** Returns whether the fallback answers. */
  private fallBack(error: unknown): boolean {
    const { gate, work } = this;
    const { fallback, fallbackIf } = this.plan;
    if (!fallback || (fallbackIf && !gate.safely('fallbackIf', () => fallbackIf(error)))) {
      return false;
    }
    this.attempt?.stop?.();
    gate.note({ type: 'fallback' });
    this.inScope(() => this.recover(() => fallback.call(work.self, error, ...work.args)));
    return true;
  }
}
