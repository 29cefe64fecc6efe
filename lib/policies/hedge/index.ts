import * as v from 'valibot';
import { read } from '../../classify/causes.js';
import { statusOfResponse } from '../../classify/response.js';
import type { OptionDefinitions } from '../../options/definition.js';
import { duration, fields, orFalse, tidy, whole, word } from '../../options/values.js';
import { abortError } from '../../pipeline/cancellation.js';
import type { Call, Result, Sink, Stage } from '../../pipeline/contracts.js';
import { streamsIn } from '../../pipeline/one-shot.js';
import { drop, isAnswer } from '../../pipeline/result.js';
import { definePolicy } from '../policy.js';
import { TailLatency } from './tail-latency.js';

const hedgeFields = fields({
  delay: v.lazy((input) =>
    tidy(input) === 'auto' ? word(['auto'], "'auto'") : duration(0, ", or 'auto'"),
  ),
  attempts: v.optional(whole(2, 10), 2),
});

type Hedging = v.InferOutput<typeof hedgeFields>;

const options = {
  hedge: { level: 'call', schema: orFalse(hedgeFields), methodOnly: true },
} as const satisfies OptionDefinitions;

/**
 * Starts a further attempt when the last is slow to answer, and takes the first good answer. It
 * holds back whenever more load could hurt: under a limit, or with no retry budget left.
 */
export const hedge = definePolicy({
  options,
  enabledBy: 'hedge',
  stage: (inner) => (call, sink) => {
    call.cancellable = true;
    inner(call, new Race(inner, call, sink, call.options.hedge as Hedging));
  },
});

const CONFLICTS = new Set<unknown>([409, 412]);

/** It may only say that a rival holds the idempotency key, or has just made the same write. */
const isConflict = (value: unknown): boolean =>
  [value, read(value, 'response')].some((each) =>
    CONFLICTS.has(read(each, 'status') ?? read(each, 'statusCode')),
  );

/** An answer that says no, such as a 404. */
const isNegative = ({ threw, value }: Result): boolean => threw || statusOfResponse(value) >= 400;

/**
 * The attempts of one try, of which the first to answer without failing wins. A hedge that is told
 * no has to wait for the others, since a slow `DELETE` that has taken effect makes its hedge get 404.
 */
class Race implements Sink {
  private entered = 0;
  private running = 0;
  private startedAt = 0;
  private over = false;
  private settled = false;
  private timer?: NodeJS.Timeout = undefined;
  /** A hedge's negative answer, which stands if all the others fail. */
  private held?: Result = undefined;
  private readonly tail: TailLatency;

  constructor(
    private readonly inner: Stage,
    private readonly call: Call,
    private readonly sink: Sink,
    private readonly hedging: Hedging,
  ) {
    this.tail = call.circuit.stateOf(TailLatency);
  }

  started(): void {
    const { call } = this;
    const { attempts, delay } = this.hedging;
    this.running++;
    if (++this.entered === 1) {
      this.startedAt = performance.now();
      call.track({ cancel: () => this.end() });
    }
    const delayMs = delay === 'auto' ? this.tail.ms : delay;
    if (this.entered < attempts && delayMs !== undefined) {
      const addAttempt = call.bind(() => this.addAttempt());
      this.timer = setTimeout(addAttempt, delayMs);
    }
    if (this.entered > 1) call.circuit.note({ type: 'hedge', attempt: call.attempts });
  }

  settle(result: Result): void {
    if (this.settled) return;
    if (this.call.answered) return this.finish(result);
    const won = isAnswer(result) && !isConflict(result.value);
    if (--this.running > 0 && !won) return drop(result);
    const answer = won ? result : (this.held ?? result);
    if (answer !== result) {
      this.held = undefined;
      drop(result);
    }
    this.end();
    // The first attempt's time, or the least that it would have been.
    if (won && this.entered > 0) this.tail.record(performance.now() - this.startedAt);
    if (this.running > 0) {
      const reason = abortError('Another attempt answered first');
      this.call.cancelRunning({ reason }, result.attempt);
    }
    this.finish(answer);
  }

  /** Each attempt passes on a cancellation, and the sink hears it once. */
  private finish(result: Result): void {
    this.settled = true;
    this.sink.settle(result);
  }

  private settleHedge(result: Result): void {
    const waits = !this.call.answered && this.running > 1 && isAnswer(result) && isNegative(result);
    if (!waits) return this.settle(result);
    this.running--;
    // An attempt that can be stopped is a stream, whose further items could not be held back.
    const streaming = !result.threw && result.attempt?.stop;
    if (this.held || streaming || isConflict(result.value)) drop(result);
    else this.held = result;
  }

  private end(): void {
    this.over = true;
    clearTimeout(this.timer);
    if (this.held) drop(this.held);
    this.held = undefined;
  }

  private addAttempt(): void {
    const { circuit, work } = this.call;
    const { breaker, budget, runtime, settings } = circuit;
    if (!breaker.closed || circuit.saturated()) return;
    // A delay that the user has named is followed, whatever the other calls do.
    if (this.hedging.delay === 'auto' && this.tail.lateInQueue()) return;
    if (streamsIn(work.args).length > 0) {
      return circuit.warn(
        'a call was not hedged, as there is a stream among its arguments. ' +
          'Pass a buffer, or open the stream inside the method.',
      );
    }
    if (runtime.shutdown.begun || !budget.spend(settings.retryBudget, performance.now())) return;
    this.inner(this.call, {
      optional: { isWanted: () => !this.over, refused: () => budget.refund() },
      started: () => this.started(),
      settle: (result) => this.settleHedge(result),
    });
  }
}
