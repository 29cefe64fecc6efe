import * as v from 'valibot';
import { isAftermath } from '../classify/classify.js';
import { forbidsRetry, retryAfterOf } from '../classify/retry-hints.js';
import type { OptionDefinitions } from '../options/definition.js';
import type { RetryOptions } from '../options/options.js';
import {
  duration,
  fields,
  flag,
  growthFactor,
  isRecord,
  type Schema,
  syncCallback,
  whole,
} from '../options/values.js';
import type { Call, Result, Sink, Stage } from '../pipeline/contracts.js';
import { timeLeft } from '../pipeline/deadline.js';
import { streamsIn, wasRead } from '../pipeline/one-shot.js';
import { pause } from '../pipeline/pause.js';
import { OPEN, refuse } from '../pipeline/refusal.js';
import { drop } from '../pipeline/result.js';
import { backoffAfter, DEFAULT_DELAY, defaultMaxDelay, delaySchema } from './backoff.js';
import { definePolicy } from './policy.js';

const BUDGET_SPENT =
  'a call was not retried, as many calls have failed and the retryBudget is spent. ' +
  'If the dependency can take more retries, raise it or set it to false.';

/** Kept apart from the options, which show the default as if it had been named. */
const namesNoDelay = new WeakSet<object>();

const retryFields = v.pipe(
  fields({
    attempts: v.optional(whole(1, 100), 3),
    delay: v.optional(delaySchema),
    maxDelay: v.optional(duration(0)),
    factor: growthFactor,
    jitter: v.optional(flag(), true),
    retryIf: v.optional(syncCallback<RetryOptions['retryIf']>()),
  }),
  v.transform(({ attempts, delay: named, maxDelay, ...rest }) => {
    const delay = named ?? DEFAULT_DELAY;
    const longest = maxDelay ?? (typeof delay === 'number' ? defaultMaxDelay(delay) : undefined);
    const retry = { attempts, delay, maxDelay: longest, ...rest };
    if (named === undefined) namesNoDelay.add(retry);
    return retry;
  }),
);

const retrySwitch = v.pipe(
  flag(', or an object like { attempts: 3 }'),
  v.transform((on) => on && v.parse(retryFields, {})),
);

const retrySchema: Schema<v.InferOutput<typeof retrySwitch>> = v.lazy((input) =>
  isRecord(input) ? retryFields : retrySwitch,
);

const options = {
  retry: {
    level: 'both',
    schema: retrySchema,
    default: false,
    methodOnly: true,
  },
} as const satisfies OptionDefinitions;

/**
 * Repeats a failed attempt, with exponential backoff and full jitter. The circuit's retry budget
 * keeps retries from multiplying the load on a dependency that is already failing.
 */
export const retry = definePolicy({
  options,
  enabledBy: 'retry',
  stage: (inner) => (call, sink) => {
    if (call.options.retry) call.attemptsAllowed = call.options.retry.attempts;
    inner(call, new Retries(inner, call, sink));
  },
});

class Retries implements Sink {
  private tries = 1;
  /** The result that the present try follows. */
  private last?: Result = undefined;
  /** Whether the budget has paid for the present try. */
  private paid = false;

  constructor(
    private readonly inner: Stage,
    private readonly call: Call<typeof options>,
    private readonly sink: Sink,
  ) {}

  /** Such a retry waits its turn under a limit that bounds the load, so it needs no budget. */
  private get isPaced(): boolean {
    return this.call.background && this.call.circuit.paced;
  }

  settle(result: Result): void {
    const { call, sink } = this;
    const { circuit } = call;
    const { breaker, budget, settings } = circuit;
    const neverRan = result.refused && !result.attempt;
    if (this.paid && (neverRan || result.outcome === 'success')) budget.refund();
    if (this.last && result.threw && isAftermath(result.value)) return this.giveUp(this.last);
    const delayMs = this.callsForRetry(result) ? this.delayAfter(result) : undefined;
    // A predicate may have cancelled the call by now.
    if (delayMs === undefined || call.cancellation) return sink.settle(result);

    const now = performance.now();
    const { shutdown } = circuit.runtime;
    if (now + delayMs > shutdown.deadlineFor(call, now)) {
      shutdown.drop(circuit);
      return sink.settle(result);
    }
    const open = breaker.phaseAt(now).state === 'open' && breaker.enforcing;
    const untilProbe = open && call.background ? (circuit.retryAfterMs() ?? 0) : 0;
    if (Math.max(delayMs, untilProbe) >= timeLeft(call)) return sink.settle(result);
    const wouldBeRefused = open && !call.background;
    // After a conflict or another call's abort, the dependency has not failed and needs no sparing.
    const isStruggling = result.outcome === 'failure' && !result.foreign;
    const needsBudget = isStruggling && !wouldBeRefused && !this.isPaced;
    if (needsBudget && circuit.saturated()) return sink.settle(result);
    if (needsBudget && !budget.spend(settings.retryBudget, now)) {
      circuit.warn(BUDGET_SPENT);
      return sink.settle(result);
    }
    this.paid = needsBudget;
    this.last = result;
    call.lastError = result.error;
    drop(result);
    if (call.cancellation) return;
    if (wouldBeRefused) return sink.settle(refuse(call, OPEN));
    pause(call, sink, delayMs, (cutShort) => this.tryAgain(result, cutShort));
    circuit.note({ type: 'retry', attempt: ++this.tries, delayMs, error: result.error });
  }

  /** A conflict ends its transaction, so a statement that was repeated by itself might commit alone. */
  private callsForRetry({ outcome }: Result): boolean {
    if (this.call.cancellation) return false;
    return outcome === 'retryable' ? !this.call.inTransaction : outcome === 'failure';
  }

  /** The wait before the next try, or nothing if there is to be none. */
  private delayAfter({ error, value }: Result): number | undefined {
    const { circuit } = this.call;
    const policy = this.call.options.retry;
    if (!policy || this.tries >= policy.attempts || !this.canRepeat()) return undefined;
    if (forbidsRetry(value)) return undefined;
    const { retryIf } = policy;
    if (retryIf && !circuit.safely('retryIf', () => retryIf(error, this.tries))) return undefined;
    const asked = retryAfterOf(value);
    const { waitMs, maxMs } = backoffAfter(circuit, policy, error, this.tries);
    if (asked > maxMs && !this.canWaitFor(asked)) return undefined;
    return this.canSkipBackoff(policy) ? asked : Math.max(asked, waitMs);
  }

  /**
   * While the rest of a job is at work, a retry goes to the back of the queue, and the default
   * backoff would only hold the job up. The later retries, which have nearly all of it, keep it.
   */
  private canSkipBackoff(policy: { attempts: number }): boolean {
    const { breaker, running } = this.call.circuit;
    const isEarly = this.tries <= policy.attempts / 2 - 1;
    return (
      isEarly &&
      namesNoDelay.has(policy) &&
      this.isPaced &&
      breaker.closed &&
      (running > 0 || breaker.counts.streak <= 1)
    );
  }

  /** A job outlasts a `Retry-After` beyond `maxDelay`, at the cost of its `maxWait`. */
  private canWaitFor(ms: number): boolean {
    const { call } = this;
    if (!this.isPaced || ms > call.waitLeft) return false;
    call.waitLeft -= ms;
    return true;
  }

  private tryAgain(last: Result, cutShort: boolean): void {
    if (!cutShort && this.canRepeat()) this.inner(this.call, this);
    else this.giveUp(last);
  }

  /** A failed value has been dropped by now, so its error stands for it. */
  private giveUp(last: Result): void {
    this.sink.settle({ ...last, threw: true, value: last.error });
  }

  private canRepeat(): boolean {
    const { circuit, work } = this.call;
    if (!streamsIn(work.args).some(wasRead)) return true;
    circuit.warn(
      'a call was not retried, as a stream among its arguments has been read. ' +
        'Pass a buffer, or open the stream inside the method.',
    );
    return false;
  }
}
