import type { Call, Refusal, Result, Sink, Stage } from '../contracts.js';
import type { Place } from '../queue.js';
import { refuse } from '../refusal.js';
import { pause } from './pause.js';
import { type Turn, WaitingRoom } from './waiting-room.js';

const MAX_WAITERS = 10_000;

export const wait =
  (inner: Stage): Stage =>
  (call, sink) =>
    new Waiter(inner, call, sink).arrive();

/** Turns a refusal into a wait of up to `maxWait`, over all of a call's tries. */
class Waiter implements Sink {
  private readonly room: WaitingRoom;
  private place?: Place<Turn>;
  private readonly number: number;
  private waiting?: { since: number; turn: Turn; stop: () => void };
  private outOfTime = false;

  constructor(
    private readonly inner: Stage,
    private readonly call: Call,
    private readonly sink: Sink,
  ) {
    this.room = (call.circuit.waitingRoom ??= new WaitingRoom(call.circuit)) as WaitingRoom;
    this.number = this.room.arrivals++;
  }

  arrive(): void {
    const { call, room } = this;
    // Those in line may be waiting for the very call that has made this one.
    const nested = (): unknown =>
      call.enclosing?.nearest((scope) => scope.circuit === call.circuit);
    const started = call.headStart && call.attempts === 0;
    if (room.line.size === 0 || started || nested()) this.inner(call, this);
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
    this.sink.settle(result);
  }

  private queue(refusal: Refusal): void {
    const { call, room } = this;
    const { circuit } = call;
    const timeLeft = (call.options.maxWait ?? circuit.settings.maxWait) || 0;
    const ms = timeLeft - call.waitedMs;
    if (call.answered) return;
    if (this.outOfTime || ms <= 0 || circuit.runtime.closing.aborted) return this.giveUp(refusal);
    if (this.waiting) return void (this.place = room.join(this.waiting.turn));
    if (circuit.crowd.waiters >= MAX_WAITERS) {
      const why = `${MAX_WAITERS} calls are waiting already, which is the limit of maxWait`;
      circuit.warn(`a call was refused, as ${why}.`);
      return this.giveUp(refusal, why);
    }
    circuit.crowd.waiters++;
    const turn = { number: this.number, ask: call.bind(() => this.ask()) };
    this.waiting = { since: performance.now(), turn, stop: pause(call, ms, () => this.expire()) };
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
    this.call.circuit.crowd.waiters--;
    this.waiting = undefined;
  }

  private leaveLine(): void {
    this.room.leave(this.place);
    this.place = undefined;
  }
}
