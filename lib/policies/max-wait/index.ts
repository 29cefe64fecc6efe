import type { OptionDefinitions } from '../../options/definition.js';
import { duration, orFalse } from '../../options/values.js';
import type { Running } from '../../pipeline/cancellation.js';
import type { Call, Refusal, Result, Sink, Stage } from '../../pipeline/contracts.js';
import { timeLeft } from '../../pipeline/deadline.js';
import { OPEN, refuse } from '../../pipeline/refusal.js';
import { definePolicy } from '../policy.js';
import { earlyEnd, type Waiting } from './early-end.js';
import { type Queued, WaitQueue } from './wait-queue.js';

const MAX_WAITERS = 100_000;
const TOO_MANY =
  `${MAX_WAITERS} calls are waiting already, which is the limit of maxWait. ` +
  'Feed a larger job in parts';

const RAN_OUT =
  'a call was refused, as its maxWait ran out under the adaptive limit. ' +
  "If it is part of a job, make maxWait longer than the whole job, as in '1h'.";

const options = {
  maxWait: { level: 'both', schema: orFalse(duration(0, ', or false')), default: false },
} as const satisfies OptionDefinitions;

/** Turns a refusal into a wait of up to `maxWait`, over all of a call's tries. */
export const maxWait = definePolicy({
  options,
  enabledBy: 'maxWait',
  stage: (inner) => (call, sink) =>
    sink.optional ? inner(call, sink) : new Waiter(inner, call, sink).arrive(),
});

/** How much longer a call may wait. */
export const waitLeft = (call: Call): number =>
  ((call as Call<typeof options>).options.maxWait || 0) - call.waitedMs;

/** One try of a call, from its arrival until an attempt starts or it is refused for good. */
class Waiter implements Sink, Queued, Running, Waiting {
  heapIndex = -1;
  readonly arrival: number;
  readonly waitingSince = performance.now();
  readonly predatesShutdown: boolean;
  /** Changed only while it is out of the queue, which is ordered by this. */
  deadline: number;
  private readonly queue: WaitQueue;
  /** Set while it waits. It makes an attempt in the caller's async context. */
  private attempt?: () => void = undefined;
  private leaveEnclosing?: () => void = undefined;

  constructor(
    private readonly inner: Stage,
    private readonly call: Call,
    private readonly sink: Sink,
  ) {
    this.queue = call.circuit.stateOf(WaitQueue);
    this.arrival = this.queue.arrivals++;
    this.deadline = this.waitingSince + waitLeft(call);
    this.predatesShutdown = !call.circuit.runtime.shutdown.begun;
    call.canWait = true;
  }

  arrive(): void {
    const { call, queue } = this;
    call.outOfTime = this.deadline <= this.waitingSince;
    if (call.outOfTime || call.cancellation) return this.inner(call, this);
    const asideMs = this.timeAside();
    const mustWait = asideMs > 0 || queue.isAhead(this);
    if (mustWait && !this.isNested()) this.wait(asideMs > 0 ? OPEN : queue.refusal(), asideMs);
    else this.inner(call, this);
  }

  ask(last: boolean): void {
    this.call.outOfTime = last;
    this.attempt!();
  }

  refused(refusal: Refusal): void {
    const { call } = this;
    if (call.answered) return;
    this.deadline = Math.min(this.deadline, earlyEnd(call, this, refusal));
    // The attempt may have spent the rest of the time in a limiter's own queue.
    const over = performance.now() >= this.deadline;
    if (call.outOfTime || over) return this.giveUp(refusal);
    this.wait(refusal);
    this.queue.blockedBy(this, refusal);
  }

  started(): void {
    this.stopWaiting();
    this.sink.started?.();
  }

  settle(result: Result): void {
    this.stopWaiting();
    if (result.outcome === 'success') this.queue.recall();
    this.sink.settle(result);
  }

  cancel(): void {
    const wasQueued = this.queue.has(this);
    this.stopWaiting();
    if (wasQueued) this.call.passOnDeadline(this.sink);
  }

  /** Those in the queue may be waiting for the very call that has made this one. */
  private isNested(): boolean {
    const { circuit, enclosing } = this.call;
    return enclosing?.nearest((scope) => scope.circuit === circuit) !== undefined;
  }

  /** How long a retry stays out of line. It leaves half of the time to an enclosing timeout. */
  private timeAside(): number {
    const { call, waitingSince } = this;
    const { limiters, settings } = call.circuit;
    if (call.attempts === 0 || !settings.enforce || earlyEnd(call, this, OPEN) < Infinity) return 0;
    const asked = limiters.map((limiter) => limiter.standAsideFor?.(call, waitingSince) ?? 0);
    return Math.min(Math.max(0, ...asked), waitLeft(call), timeLeft(call) / 2);
  }

  private wait(refusal: Refusal, asideMs = 0): void {
    const { call, queue } = this;
    if (this.endsTooLate(refusal)) return this.skip(refusal);
    if (this.attempt) return queue.add(this);
    if (queue.allKeys.waiters >= MAX_WAITERS) return this.refuseAsTooMany(refusal);
    queue.allKeys.waiters++;
    this.attempt = call.bind(() => this.inner(call, this));
    this.leaveEnclosing = call.enclosing?.nestedCallWaits();
    if (asideMs > 0) queue.setAside(this, asideMs);
    else queue.add(this);
    call.track(this);
    call.circuit.note({ type: 'wait', reason: refusal.reason });
  }

  /** Whether there is known to be no room before an enclosing call's timeout. */
  private endsTooLate({ reason, retryAfterMs }: Refusal): boolean {
    const { call } = this;
    if (!call.enclosing) return false;
    const ms = reason === 'open' ? call.circuit.retryAfterMs() : retryAfterMs;
    return ms !== undefined && ms >= timeLeft(call);
  }

  /** Refusals for any other reason have a log line of their own. */
  private giveUp(refusal: Refusal): void {
    const { circuit } = this.call;
    if (refusal.reason === 'adaptive' && !circuit.runtime.shutdown.begun) circuit.warn(RAN_OUT);
    this.settle(refuse(this.call, refusal));
  }

  /** An earlier try's error says more than the refusal does. */
  private skip(refusal: Refusal): void {
    const result = refuse(this.call, refusal);
    const error = this.call.lastError ?? result.error;
    this.settle({ ...result, value: error, error });
  }

  private refuseAsTooMany(refusal: Refusal): void {
    this.call.circuit.warn(`a call was refused, as ${TOO_MANY}.`);
    const result = refuse(this.call, refusal);
    (result.error as Error).message += `: ${TOO_MANY}`;
    this.settle(result);
  }

  private stopWaiting(): void {
    if (!this.attempt) return;
    this.attempt = undefined;
    this.queue.remove(this);
    this.queue.allKeys.waiters--;
    this.call.waitedMs += performance.now() - this.waitingSince;
    this.leaveEnclosing?.();
  }
}
