import { AsyncResource } from 'node:async_hooks';
import type { CallSettings } from '../options/schema.js';
import { cancellationBy, unwatch, watch } from './abort-watch.js';
import { pipelineFor } from './compile.js';
import type { Attempt, Call, PipelineCircuit, Result, Sink, Work } from './contracts.js';
import { type Cancellation, type Running, Scope } from './scope.js';
import { orFallback } from './stages/fallback.js';

/** One call, from its start to its answer. A shape says how to launch its work and deliver. */
export abstract class BaseCall implements Call, Sink, Running {
  readonly enclosing = Scope.current();
  answered = false;
  attempts = 0;
  lastError: unknown;
  private running?: Running[];
  private context?: AsyncResource;

  constructor(
    readonly circuit: PipelineCircuit,
    readonly options: CallSettings,
    readonly work: Work,
  ) {}

  abstract launch(attempt: Attempt): void;
  /** Hands the caller the result, or a cancellation that comes after it. */
  protected abstract deliver(result: Result): void;

  start(): void {
    const { circuit, options, enclosing } = this;
    circuit.callStarted();
    if (enclosing?.cancellation) return this.cancel(enclosing.cancellation);
    if (options.signal) {
      this.keepContext();
      if (options.signal.aborted) return this.cancel(cancellationBy(options.signal));
      watch(options.signal, this);
    }
    if (enclosing) (enclosing.nested ??= new Set()).add(this);
    pipelineFor(circuit.settings, options)(this, this);
  }

  settle(result: Result): void {
    if (this.answered) return;
    this.answered = true;
    this.deliver(result);
  }

  cancel(cancellation: Cancellation): void {
    const { reason: error, since } = cancellation;
    const ownDeadline = !this.answered && since !== undefined && this.options.signal?.aborted;
    this.answered = true;
    for (const running of this.running ?? []) running.cancel(cancellation);
    const result: Result = { kind: 'failure', threw: true, value: error, error };
    this.deliver(ownDeadline ? this.bind(orFallback)(this, result) : result);
  }

  track(running: Running): void {
    if (this.running) this.running.push(running);
    else this.running = [running];
  }

  bind<Args extends unknown[], T>(step: (...args: Args) => T): (...args: Args) => T {
    const context = this.keepContext();
    return (...args) => context.runInAsyncScope(step, undefined, ...args);
  }

  protected keepContext(): AsyncResource {
    return (this.context ??= new AsyncResource('CircuitBreakerCall'));
  }

  /** Lets go of signal and circuit. A shape calls it once, when nothing is left to cancel. */
  protected finish(): void {
    this.enclosing?.nested?.delete(this);
    if (this.options.signal) unwatch(this.options.signal, this);
    this.circuit.callEnded();
  }
}
