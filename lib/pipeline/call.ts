import { AsyncResource } from 'node:async_hooks';
import { types } from 'node:util';
import { cancellationBy, unwatch, watch } from './abort-watch.js';
import { latestSerial, markCancellation, markOrigin } from './attribution.js';
import type { Cancellation, Running } from './cancellation.js';
import type {
  Attempt,
  Call,
  CallOptions,
  CallPlan,
  CircuitContext,
  Result,
  Sink,
  Work,
} from './contracts.js';
import { cancelledBy } from './result.js';
import { type Deadline, detached, Scope } from './scope.js';

const REJECTED =
  'a call was rejected before it started, as the call that it came from was cancelled. ' +
  'Wrap clean-up and background work in detached().';

/** After an abort, stages hear the result but do nothing about it. */
const ignored = (result: Result): Result => ({ ...result, outcome: 'ignored', refused: false });

/** One call, from its start to its answer. A shape says how to launch its work and deliver. */
export abstract class BaseCall implements Call, Sink, Running {
  enclosing = Scope.current();
  answered = false;
  cancellation: Cancellation | undefined = undefined;
  cooperative = false;
  awaitsWork = false;
  cutoff: Deadline | undefined = undefined;
  background = false;
  cameInShutdown = false;
  waitLeft = 0;
  cost = 1;
  postponable: Call['postponable'] = undefined;
  attempts = 0;
  attemptsAllowed = 1;
  lastError: unknown = undefined;
  /** Whether it was cancelled by a deadline, which is a failure that its stages hear of. */
  private expired = false;
  private readonly startedAfter = latestSerial();
  /** Most calls track only one attempt, and so need no list. */
  private firstRunning?: Running = undefined;
  private laterRunning?: Running[] = undefined;
  private context?: AsyncResource = undefined;

  constructor(
    readonly circuit: CircuitContext,
    protected readonly plan: CallPlan,
    readonly work: Work,
    public cancellable: boolean,
  ) {}

  /** As they are now, since the circuit may be configured while a call waits. */
  get options(): CallOptions {
    return this.plan.optionsUnder(this.circuit.settings);
  }

  get inTransaction(): boolean {
    if (this.plan.own.cooperative) return false;
    const { root } = this.circuit;
    const mayHoldOne = (scope: Scope): boolean =>
      scope.cooperative || (scope.circuit as CircuitContext | undefined)?.root === root;
    return this.enclosing?.nearest(mayHoldOne) !== undefined;
  }

  abstract launch(attempt: Attempt): void;
  /** Hands the caller the result, or a cancellation that comes after it. */
  protected abstract deliver(result: Result): void;

  start(): void {
    const { circuit, options, enclosing } = this;
    if (enclosing && options.detached) {
      this.enclosing = undefined;
      return detached(() => this.start());
    }
    this.cooperative = options.cooperative ?? enclosing?.cooperative ?? false;
    circuit.inFlight++;
    const undelivered = enclosing?.takeCancellation();
    if (undelivered) {
      circuit.warn(REJECTED);
      return this.cancel(undelivered);
    }
    const { signal } = this.work;
    if (signal) {
      this.cancellable = true;
      this.keepContext();
      if (signal.aborted) return this.cancel(cancellationBy(signal));
      watch(signal, this);
    }
    if (enclosing?.running) enclosing.nest(this);
    options.stages(this, this);
  }

  settle(result: Result): void {
    if (!this.answered) {
      this.answered = true;
      this.deliver(result);
    } else if (types.isPromise(result.value)) {
      // A stage gave this as the call was cancelled, and nobody is left to hear it reject.
      result.value.catch(() => {});
    }
  }

  cancel(cancellation: Cancellation): void {
    const isDeadline = cancellation.since !== undefined && this.work.signal?.aborted;
    if (isDeadline && !this.answered && !this.cancellation) return this.expire(cancellation);
    if (this.awaitsWork) {
      this.expired = false;
      return this.stop(cancellation, false);
    }
    this.interrupt(cancellation);
    this.deliver(cancelledBy(cancellation));
  }

  expire(cancellation: Cancellation): void {
    this.expired = true;
    this.inContext(() => {
      this.stop(cancellation, this.attempts === 0);
      if (this.awaitsWork) return;
      // No stage held the call, as when the deadline had passed before it started.
      if (!this.answered) this.options.stages(this, this);
      this.settle(cancelledBy(cancellation));
    });
  }

  passOnCancellation(sink: Sink): void {
    if (!this.cancellation || this.awaitsWork) return;
    const result = cancelledBy(this.cancellation);
    sink.settle(this.answered ? ignored(result) : result);
  }

  passOnLateResult(sink: Sink, result: Result): void {
    sink.settle(this.cancellation && !this.expired ? ignored(result) : result);
  }

  track(running: Running): void {
    if (this.firstRunning) (this.laterRunning ??= []).push(running);
    else this.firstRunning = running;
  }

  cancelRunning(cancellation: Cancellation, spared?: Running): void {
    // A copy, since a fallback that starts meanwhile is not to be cancelled.
    for (const running of [this.firstRunning, ...(this.laterRunning ?? [])]) {
      if (running !== spared) running?.cancel(cancellation);
    }
  }

  bind<Args extends unknown[]>(step: (...args: Args) => void): (...args: Args) => void {
    const context = this.keepContext();
    return (...args) => context.runInAsyncScope(step, undefined, ...args);
  }

  /** Stops the call wherever it is, and does not tell its caller. */
  protected interrupt(cancellation: Cancellation): void {
    const neverRan = !this.answered && !this.cancellation && this.attempts === 0;
    this.answered = true;
    this.awaitsWork = false;
    this.stop(cancellation, neverRan);
  }

  keepContext(): AsyncResource {
    return (this.context ??= new AsyncResource('CircuitBreakerCall'));
  }

  inContext(step: () => void): void {
    if (this.context) this.context.runInAsyncScope(step);
    else step();
  }

  /** Lets go of signal and circuit. A shape calls it once, when nothing is left to cancel. */
  protected finish(): void {
    this.enclosing?.nested?.delete(this);
    if (this.work.signal) unwatch(this.work.signal, this);
    this.circuit.callEnded();
  }

  private stop(cancellation: Cancellation, neverRan: boolean): void {
    this.cancellation = cancellation;
    const { enclosing } = this;
    markCancellation(cancellation.reason);
    if (!enclosing?.cancellation) markOrigin(cancellation.reason, this.startedAfter, enclosing);
    if (neverRan) this.inContext(() => this.circuit.note({ type: 'refused', reason: 'cancelled' }));
    this.cancelRunning(cancellation);
  }
}
