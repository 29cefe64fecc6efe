import { AsyncResource } from 'node:async_hooks';
import type { CallSettings } from '../options/schema.js';
import { cancellationBy, unwatch, watch } from './abort-watch.js';
import { markCancellation } from './blame.js';
import type { Cancellation, Running } from './cancellation.js';
import { pipelineFor } from './compile.js';
import type { Attempt, Call, HeadStart, PipelineCircuit, Result, Sink, Work } from './contracts.js';
import { detached, Scope } from './scope.js';
import { orFallback } from './stages/fallback.js';

const REJECTED =
  'a call was rejected before it started, as the call that it came from was cancelled. ' +
  'Wrap clean-up and background work in detached().';

/** One call, from its start to its answer. A shape says how to launch its work and deliver. */
export abstract class BaseCall implements Call, Sink, Running {
  enclosing = Scope.current();
  answered = false;
  attempts = 0;
  waitedMs = 0;
  lastError: unknown;
  headStart: HeadStart | undefined;
  private running?: Running[];
  private context?: AsyncResource;

  constructor(
    readonly circuit: PipelineCircuit,
    readonly options: CallSettings,
    readonly work: Work,
  ) {}

  abstract get hasReader(): boolean;
  abstract launch(attempt: Attempt): void;
  /** Hands the caller the result, or a cancellation that comes after it. */
  protected abstract deliver(result: Result): void;

  start(): void {
    const { circuit, options, enclosing } = this;
    if (enclosing && (options.detached ?? circuit.settings.detached)) {
      this.enclosing = undefined;
      return detached(() => this.start());
    }
    circuit.callStarted();
    const unheard = enclosing?.takeCancellation();
    if (unheard) {
      circuit.warn(REJECTED);
      return this.cancel(unheard);
    }
    if (options.signal) {
      this.keepContext();
      if (options.signal.aborted) return this.cancel(cancellationBy(options.signal));
      watch(options.signal, this);
    }
    if (enclosing?.running) (enclosing.nested ??= new Set()).add(this);
    pipelineFor(circuit.settings, options)(this, this);
  }

  settle(result: Result): void {
    if (this.answered) return;
    this.answered = true;
    this.deliver(result);
  }

  /** Only the caller's own deadline is covered by the fallback. */
  cancel(cancellation: Cancellation): void {
    const { reason: error, since } = cancellation;
    const covered = !this.answered && since !== undefined && this.options.signal?.aborted;
    this.interrupt(cancellation);
    const result: Result = { kind: 'failure', threw: true, value: error, error };
    if (covered) this.inContext(() => this.deliver(orFallback(this, result)));
    else this.deliver(result);
  }

  track(running: Running): void {
    if (this.running) this.running.push(running);
    else this.running = [running];
  }

  cancelRunning(cancellation: Cancellation, spared?: Running): void {
    for (const running of this.running ?? []) if (running !== spared) running.cancel(cancellation);
  }

  bind<Args extends unknown[]>(step: (...args: Args) => void): (...args: Args) => void {
    const context = this.keepContext();
    return (...args) => context.runInAsyncScope(step, undefined, ...args);
  }

  /** Stops the call wherever it is, and tells the caller nothing. */
  protected interrupt(cancellation: Cancellation): void {
    const uncounted = !this.answered && this.attempts === 0;
    this.answered = true;
    markCancellation(cancellation.reason);
    this.cancelRunning(cancellation);
    if (uncounted)
      this.inContext(() => this.circuit.note({ type: 'refused', reason: 'cancelled' }));
  }

  protected keepContext(): AsyncResource {
    return (this.context ??= new AsyncResource('CircuitBreakerCall'));
  }

  /** Runs a step in the caller's async context, if that was kept. */
  protected inContext(step: () => void): void {
    if (this.context) this.context.runInAsyncScope(step);
    else step();
  }

  /** Lets go of signal and circuit. A shape calls it once, when nothing is left to cancel. */
  protected finish(): void {
    this.enclosing?.nested?.delete(this);
    if (this.options.signal) unwatch(this.options.signal, this);
    this.circuit.callEnded();
  }
}
