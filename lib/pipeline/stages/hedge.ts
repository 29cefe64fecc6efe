import { read } from '../../classify/causes.js';
import { attempt } from '../attempt.js';
import { abortError } from '../cancellation.js';
import type { Call, Result, Sink, Stage } from '../contracts.js';
import { streamsIn } from './one-shot.js';
import { drop } from './retry.js';
import { tailOf } from './tail.js';

type Policy = Exclude<Call['options']['hedge'], false | undefined>;

export const hedge =
  (inner: Stage): Stage =>
  (call, sink) =>
    // This stage is linked only for a call that has the option.
    inner(call, new Race(call, sink, call.options.hedge as Policy));

/** A 409 may only say that the rival holds the idempotency key. */
const isConflict = (value: unknown): boolean =>
  [value, read(value, 'response')].some(
    (each) => (read(each, 'status') ?? read(each, 'statusCode')) === 409,
  );

/** The attempts of one try, of which the first to answer without failing wins. */
class Race implements Sink {
  private entered = 0;
  private running = 0;
  private startedAt = NaN;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly call: Call,
    private readonly sink: Sink,
    private readonly policy: Policy,
  ) {}

  started(): void {
    const { call } = this;
    const { attempts, delay } = this.policy;
    this.running++;
    if (++this.entered === 1) {
      this.startedAt = performance.now();
      call.track({ cancel: () => clearTimeout(this.timer) });
    }
    const delayMs = delay === 'auto' ? tailOf(call.circuit).startsAt : delay;
    if (this.entered < attempts && delayMs !== undefined) {
      this.timer = setTimeout(
        call.bind(() => this.addAttempt()),
        delayMs,
      );
    }
    if (this.entered > 1) call.circuit.note({ type: 'hedge', attempt: call.attempts });
  }

  settle(result: Result): void {
    const { call } = this;
    const won = result.kind === 'answer' && !isConflict(result.value);
    if (--this.running > 0 && !won) return drop(result);
    clearTimeout(this.timer);
    // The first attempt's time, or the least that it would have been.
    if (won) tailOf(call.circuit).record(performance.now() - this.startedAt);
    if (this.running > 0) {
      call.cancelRunning({ reason: abortError('Another attempt answered first') }, result.attempt);
    }
    this.sink.settle(result);
  }

  /** A delay that the user has named is followed, whatever the other calls do. */
  private wouldQueue(): boolean {
    const { circuit } = this.call;
    if (this.policy.delay !== 'auto') return false;
    return circuit.limiters.some((limiter) => limiter.queuesFor?.(tailOf(circuit).startsAt!));
  }

  private addAttempt(): void {
    const { circuit, work } = this.call;
    const { breaker, budget, limiters, runtime, settings } = circuit;
    if (!breaker.closed || limiters.some(({ limiting }) => limiting)) return;
    if (this.wouldQueue()) return;
    if (streamsIn(work.args).length > 0) {
      return circuit.warn('a call was not hedged, as there is a stream among its arguments.');
    }
    if (runtime.closing.aborted || !budget.spend(settings.retryBudget, performance.now())) return;
    attempt(this.call, {
      impatient: true,
      started: () => this.started(),
      refused: () => budget.refund(),
      settle: (result) => this.settle(result),
    });
  }
}
