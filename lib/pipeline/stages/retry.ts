import { discard, retryAfterOf } from '../../classify/response.js';
import type { Call, Result, Sink, Stage } from '../contracts.js';
import { refuse } from '../refusal.js';
import { streamsIn, wasRead } from './one-shot.js';
import { pause } from './pause.js';

export const retry =
  (inner: Stage): Stage =>
  (call, sink) =>
    inner(call, new Retries(inner, call, sink));

/** Frees what a result holds, when it will not be the answer. */
export function drop({ value, attempt }: Result): void {
  void discard(value);
  attempt?.stop?.();
}

class Retries implements Sink {
  private tries = 1;

  constructor(
    private readonly inner: Stage,
    private readonly call: Call,
    private readonly sink: Sink,
  ) {}

  settle(result: Result): void {
    const { call, sink } = this;
    const { breaker, budget, limiters, settings } = call.circuit;
    if (this.tries > 1 && !result.attempt) budget.refund();
    const delayMs = result.kind === 'failure' && !call.answered ? this.delay(result) : undefined;
    // A predicate may have cancelled the call by now.
    if (delayMs === undefined || call.answered) return sink.settle(result);

    const now = performance.now();
    const open = breaker.phaseAt(now).state === 'open' && breaker.enforcing;
    const hopeless = open && !(call.options.maxWait ?? settings.maxWait);
    const limited = limiters.some(({ limiting }) => limiting);
    if (!hopeless && (limited || !budget.spend(settings.retryBudget, now))) {
      return sink.settle(result);
    }
    call.lastError = result.error;
    drop(result);
    if (call.answered) return;
    if (hopeless) return sink.settle(refuse(call, { reason: 'open' }));
    pause(call, delayMs, () => this.again(result));
    call.circuit.note({ type: 'retry', attempt: ++this.tries, delayMs });
  }

  /** The wait before the next try, or nothing if there is to be none. */
  private delay({ error, value }: Result): number | undefined {
    const { circuit, options } = this.call;
    const policy = options.retry ?? circuit.settings.retry;
    if (!policy || this.tries >= policy.attempts || !this.canRepeat()) return undefined;
    const { retryIf, delay, maxDelay, factor, jitter } = policy;
    if (retryIf && !circuit.safely('retryIf', () => retryIf(error, this.tries))) return undefined;
    const asked = retryAfterOf(value);
    if (asked > maxDelay) return undefined;
    const backoff = Math.min(maxDelay, delay * factor ** (this.tries - 1));
    return Math.max(asked, jitter ? backoff * Math.random() : backoff);
  }

  private again(last: Result): void {
    if (this.canRepeat()) return this.inner(this.call, this);
    // A failed value has been dropped, so its error stands for it.
    this.sink.settle({ ...last, threw: true, value: last.error });
  }

  private canRepeat(): boolean {
    const { circuit, work } = this.call;
    if (circuit.runtime.closing.aborted) return false;
    if (!streamsIn(work.args).some(wasRead)) return true;
    circuit.warn('a call was not retried, as a stream among its arguments has been read.');
    return false;
  }
}
