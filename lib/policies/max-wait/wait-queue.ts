import type { Transition } from '../../breaker/state.js';
import type { CircuitSnapshot } from '../../events/snapshot.js';
import { MAX_DURATION } from '../../options/values.js';
import type { CircuitContext, Refusal } from '../../pipeline/contracts.js';
import { detached } from '../../pipeline/scope.js';
import { microtask } from '../../pipeline/timers.js';
import type { PolicyState } from '../policy.js';
import { Heap, type HeapItem } from './heap.js';

export interface Queued extends HeapItem {
  readonly deadline: number;
  /** Its number in the order of arrival, which settles equal deadlines. */
  readonly arrival: number;
  readonly waitingSince: number;
  /** Makes an attempt. The last one is not followed by another wait. */
  ask(last: boolean): void;
}

const isBefore = (one: Queued, other: Queued): boolean =>
  one.deadline === other.deadline ? one.arrival < other.arrival : one.deadline < other.deadline;

class WaiterCount {
  waiters = 0;
}

/**
 * The calls that wait for one key, earliest deadline first. Only the first asks to be admitted, and
 * only when something has changed or its refusal said that there would be room. So one timer serves
 * any number of waiters, and nothing polls.
 */
export class WaitQueue implements PolicyState {
  readonly allKeys: WaiterCount;
  arrivals = 0;
  /** What stopped the last that asked. */
  reason: Refusal['reason'] = 'open';
  private readonly heap = new Heap(isBefore);
  /** Waiters that are out of line for a while, each with the timer for its return. */
  private readonly aside = new Map<Queued, NodeJS.Timeout>();
  private askAt = Infinity;
  /** When the last that asked was told that there would be room. */
  private roomAt = 0;
  private awake = false;
  private timer?: NodeJS.Timeout = undefined;
  private timerAt = Infinity;
  /** Each waiter learns from its next refusal how long it may still wait. */
  private readonly onShutdown = (): void => {
    this.recall();
    this.wake();
  };

  constructor(private readonly circuit: CircuitContext) {
    this.allKeys = circuit.root.stateOf(WaiterCount);
  }

  get size(): number {
    return this.heap.items.length + this.aside.size;
  }

  has(waiter: Queued): boolean {
    return waiter.heapIndex >= 0 || this.aside.has(waiter);
  }

  /** Whether another waiter comes before this one. */
  isAhead(waiter: Queued): boolean {
    const { first } = this.heap;
    return first !== undefined && isBefore(first, waiter);
  }

  /** What a call that arrives behind the others would be told. */
  refusal(): Refusal {
    const ms = Math.ceil(this.roomAt - performance.now());
    return { reason: this.reason, retryAfterMs: ms > 0 ? ms : undefined };
  }

  add(waiter: Queued): void {
    this.heap.add(waiter);
    this.listenWhileInUse();
    this.schedule();
  }

  /** Lets the others pass a waiter for `ms`, or until there is reason to think an outage over. */
  setAside(waiter: Queued, ms: number): void {
    const timer = detached(() => setTimeout(() => this.bringBack(waiter), ms));
    this.aside.set(waiter, timer);
    this.reason = 'open';
    this.listenWhileInUse();
  }

  /** Puts all that stand aside back in line. */
  recall(): void {
    for (const waiter of this.aside.keys()) this.bringBack(waiter);
  }

  changed({ to, trigger }: Transition): void {
    if (to.state === 'closed' || trigger === 'manual') this.recall();
  }

  remove(waiter: Queued): void {
    const wasFirst = waiter === this.heap.first;
    this.take(waiter);
    // The next may need less than this one did.
    if (wasFirst) this.wake();
  }

  /** A waiter has been refused. If it is the first, the rest need not ask. */
  blockedBy(waiter: Queued, { reason, askAgainMs, retryAfterMs }: Refusal): void {
    if (waiter !== this.heap.first) return;
    const now = performance.now();
    const { breaker } = this.circuit;
    const ms = reason === 'open' ? breaker.untilNextProbe(now) : (askAgainMs ?? retryAfterMs);
    this.reason = reason;
    this.roomAt = now + (retryAfterMs ?? 0);
    this.awake = false;
    this.askAt = now + (ms ?? Infinity);
    this.schedule();
  }

  wake(): void {
    if (this.awake || !this.heap.first) return;
    this.awake = true;
    // Not at once, so that whatever woke the queue has finished, and cancelled all that it will.
    microtask(() => {
      if (this.awake) this.askAt = Infinity;
      while (this.awake && this.heap.first) this.take(this.heap.first).ask(false);
      this.awake = false;
      this.schedule();
    });
  }

  snapshot(): Partial<CircuitSnapshot> {
    if (this.size === 0) return {};
    let since = Infinity;
    for (const waiters of [this.heap.items, this.aside.keys()]) {
      for (const { waitingSince } of waiters) since = Math.min(since, waitingSince);
    }
    const longestMs = Math.round(performance.now() - since);
    return { waiting: { calls: this.size, longestMs, reason: this.reason } };
  }

  addTo(whole: Partial<CircuitSnapshot>): void {
    const { waiting: own } = this.snapshot();
    if (!own) return;
    const { waiting: others = { ...own, calls: 0 } } = whole;
    const longer = own.longestMs > others.longestMs ? own : others;
    whole.waiting = { ...longer, calls: own.calls + others.calls };
  }

  private take(waiter: Queued): Queued {
    this.heap.remove(waiter);
    clearTimeout(this.aside.get(waiter));
    this.aside.delete(waiter);
    this.listenWhileInUse();
    if (!this.heap.first) {
      clearTimeout(this.timer);
      this.timerAt = Infinity;
    }
    return waiter;
  }

  private bringBack(waiter: Queued): void {
    this.add(this.take(waiter));
    this.wake();
  }

  private listenWhileInUse(): void {
    const { listeners } = this.circuit.runtime.shutdown;
    if (this.size > 0) listeners.add(this.onShutdown);
    else listeners.delete(this.onShutdown);
  }

  /** A timer that is due sooner than needed is left as it is, and sets the next. */
  private schedule(): void {
    if (!this.heap.first) return;
    const dueAt = Math.min(this.askAt, this.heap.first.deadline);
    if (dueAt >= this.timerAt) return;
    clearTimeout(this.timer);
    this.timerAt = dueAt;
    const ms = Math.min(Math.ceil(dueAt - performance.now()), MAX_DURATION);
    this.timer = detached(() => setTimeout(() => this.onTimer(), Math.max(0, ms)));
  }

  private onTimer(): void {
    // By the clock, a timer may fire a little early.
    const now = Math.max(performance.now(), this.timerAt);
    this.timerAt = Infinity;
    const expired = this.expire(now);
    if (expired || now >= this.askAt) this.wake();
    else this.schedule();
  }

  /** Returns whether any wait has ended. */
  private expire(now: number): boolean {
    const before = this.heap.first;
    while (this.heap.first && this.heap.first.deadline <= now) this.take(this.heap.first).ask(true);
    return this.heap.first !== before;
  }
}
