import type { OptionDefinitions } from '../../options/definition.js';
import { duration, orFalse } from '../../options/values.js';
import type { Call, Refusal, Result, Sink, Stage } from '../../pipeline/contracts.js';
import { pause } from '../../pipeline/pause.js';
import type { QueueNode } from '../../pipeline/linked-queue.js';
import { refuse } from '../../pipeline/refusal.js';
import { definePolicy } from '../policy.js';
import { type Turn, WaitQueue } from './wait-queue.js';

const MAX_WAITERS = 10_000;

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

class Waiter implements Sink {
  private readonly room: WaitQueue;
  private place?: QueueNode<Turn>;
  private readonly number: number;
  private waiting?: { since: number; turn: Turn; stop: () => void };
  private outOfTime = false;

  constructor(
    private readonly inner: Stage,
    private readonly call: Call<typeof options>,
    private readonly sink: Sink,
  ) {
    this.room = call.circuit.stateOf(WaitQueue);
    call.canWait = true;
    this.number = this.room.arrivals++;
  }

  arrive(): void {
    const { call, room } = this;
    // Those in line may be waiting for the very call that has made this one.
    const nested = (): unknown =>
      call.enclosing?.nearest((scope) => scope.circuit === call.circuit);
    if (room.line.size === 0 || call.cancellation || nested()) this.inner(call, this);
    else this.queue(room.refusal);
  }

  refused(refusal: Refusal): void {
    this.queue(refusal);
    this.room.blockedBy(refusal);
  }

  started(): void {
    this.stopWaiting();
    this.sink.started?.();
  }

  settle(result: Result): void {
    this.stopWaiting();
    this.sink.settle(result);
  }

  private queue(refusal: Refusal): void {
    const { call, room } = this;
    const { circuit } = call;
    const timeLeft = call.options.maxWait || 0;
    const ms = timeLeft - call.waitedMs;
    if (call.answered) return;
    if (this.outOfTime || ms <= 0 || circuit.runtime.closing.aborted) return this.giveUp(refusal);
    if (this.waiting) return void (this.place = room.join(this.waiting.turn));
    if (room.allKeys.waiters >= MAX_WAITERS) {
      const why = `${MAX_WAITERS} calls are waiting already, which is the limit of maxWait`;
      circuit.warn(`a call was refused, as ${why}.`);
      return this.giveUp(refusal, why);
    }
    room.allKeys.waiters++;
    const turn = { number: this.number, ask: call.bind(() => this.ask()) };
    const stopTimer = pause(call, this, ms, () => this.expire());
    const leaveQueue = call.enclosing?.nestedCallWaits();
    const stop = (): void => (stopTimer(), leaveQueue?.());
    this.waiting = { since: performance.now(), turn, stop };
    this.place = room.join(turn);
    call.track({ cancel: () => this.stopWaiting() });
    circuit.note({ type: 'wait', reason: refusal.reason });
  }

  private ask(): void {
    this.leaveLine();
    this.inner(this.call, this);
  }

  /** An attempt that is waiting for a lease or a slot just now may still have it. */
  private expire(): void {
    this.outOfTime = true;
    if (this.place) this.giveUp(this.room.refusal);
  }

  private giveUp(refusal: Refusal, why?: string): void {
    this.stopWaiting();
    const result = refuse(this.call, refusal);
    if (why) (result.error as Error).message += `: ${why}`;
    this.sink.settle(result);
  }

  private stopWaiting(): void {
    if (!this.waiting) return;
    this.leaveLine();
    this.waiting.stop();
    this.call.waitedMs += performance.now() - this.waiting.since;
    this.room.allKeys.waiters--;
    this.waiting = undefined;
  }

  private leaveLine(): void {
    this.room.leave(this.place);
    this.place = undefined;
  }
}
