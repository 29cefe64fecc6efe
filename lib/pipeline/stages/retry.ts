import { discard, retryAfterOf } from '../../classify/response.js';
import type { Call, Result, Sink, Stage } from '../contracts.js';
import { refuse } from '../refusal.js';

export const retry =
  (inner: Stage): Stage =>
  (call, sink) =>
    inner(call, new Retries(inner, call, sink));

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
    const delayMs = result.kind === 'failure' && !call.answered ? this.delay(result) : undefined;
    // A predicate may have cancelled the call by now.
    if (delayMs === undefined || call.answered) return sink.settle(result);

    const now = performance.now();
    const open = breaker.phaseAt(now).state === 'open' && breaker.enforcing;
    if (!open && limiters.some(({ limiting }) => limiting)) return sink.settle(result);
    if (!open && !budget.spend(settings.retryBudget, now)) return sink.settle(result);
    call.lastError = result.error;
    void discard(result.value);
    result.attempt?.stop?.();
    if (open) sink.settle(refuse(call, { reason: 'open' }));
    else if (!call.answered) this.pause(delayMs);
  }

  /** The wait before the next try, or nothing if there is to be none. */
  private delay({ error, value }: Result): number | undefined {
    const { circuit, options } = this.call;
    const policy = options.retry ?? circuit.settings.retry;
    if (!policy || this.tries >= policy.attempts) return undefined;
    const { retryIf, delay, maxDelay, factor, jitter } = policy;
    if (retryIf && !circuit.safely('retryIf', () => retryIf(error, this.tries))) return undefined;
    const asked = retryAfterOf(value);
    if (asked > maxDelay) return undefined;
    const backoff = Math.min(maxDelay, delay * factor ** (this.tries - 1));
    return Math.max(asked, jitter ? backoff * Math.random() : backoff);
  }

  private pause(delayMs: number): void {
    const { call } = this;
    const timer = setTimeout(call.bind(this.inner), delayMs, call, this);
    call.track({ cancel: () => clearTimeout(timer) });
    call.circuit.note({ type: 'retry', attempt: ++this.tries, delayMs });
  }
}
