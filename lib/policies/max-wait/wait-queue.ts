import { MAX_DURATION } from '../../options/values.js';
import type { CircuitContext, Refusal } from '../../pipeline/contracts.js';
import { type QueueNode, LinkedQueue } from '../../pipeline/linked-queue.js';
import { microtask } from '../../pipeline/timers.js';
import type { PolicyState } from '../policy.js';

export interface Turn {
  readonly number: number;
  ask(): void;
}

class WaiterCount {
  waiters = 0;
}

/** Calls that wait for their turn. Only the first asks, and only when something has changed. */
export class WaitQueue implements PolicyState {
  readonly allKeys: WaiterCount;
  readonly line = new LinkedQueue<Turn>();
  /** The calls that have come so far, waiting or not. */
  arrivals = 0;
  private blocked: { by: Refusal; at: number } = { by: { reason: 'open' }, at: 0 };
  private awake = false;
  private timer?: NodeJS.Timeout;

  constructor(private readonly circuit: CircuitContext) {
    this.allKeys = circuit.root.stateOf(WaiterCount);
  }

  /** What stopped the last that asked, as of now. */
  get refusal(): Refusal {
    const { by, at } = this.blocked;
    const left =
      by.retryAfterMs && Math.max(0, Math.ceil(at + by.retryAfterMs - performance.now()));
    return { reason: by.reason, retryAfterMs: left };
  }

  /** A call that was turned back from a later limiter gets its old place. */
  join(turn: Turn): QueueNode<Turn> {
    return this.line.insert(turn, ({ number }) => number);
  }

  wake(): void {
    if (this.awake || this.line.size === 0) return;
    this.awake = true;
    // Not at once, so that whatever woke the room has finished, and cancelled all that it will.
    microtask(() => {
      while (this.awake && this.line.first) this.line.first.item.ask();
      this.awake = false;
    });
  }

  blockedBy(refusal: Refusal): void {
    this.blocked = { by: refusal, at: performance.now() };
    this.awake = false;
    clearTimeout(this.timer);
    const { breaker } = this.circuit;
    const ms =
      refusal.reason === 'open'
        ? breaker.untilNextProbe(performance.now())
        : (refusal.askAgainMs ?? refusal.retryAfterMs ?? Infinity);
    if (this.line.size === 0 || ms === Infinity) return;
    this.timer = setTimeout(() => this.wake(), Math.min(Math.ceil(ms), MAX_DURATION));
  }

  leave(place: QueueNode<Turn> | undefined): void {
    this.line.remove(place);
    if (this.line.size === 0) clearTimeout(this.timer);
  }
}
