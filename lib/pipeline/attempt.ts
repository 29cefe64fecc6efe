import { AsyncLocalStorage } from 'node:async_hooks';
import type { Permit } from '../breaker/state.js';
import type { Bulkhead } from './bulkhead.js';
import type { Gate } from './gate.js';
import { retire } from './retire.js';

/** How long work that ignores its signal keeps its slot, and its hold over nested calls. */
const ABANDON_AFTER = 60_000;

const context = new AsyncLocalStorage<Attempt>();

/**
 * The signal of the attempt that this code runs in, at any depth and after any `await`. It is
 * `undefined` where nothing can cancel the work.
 */
export function currentSignal(): AbortSignal | undefined {
  return Attempt.current()?.signal;
}

export interface NestedCall {
  cutOff(enclosing: Attempt): void;
}

/** One try at the work, with all that it holds: a permit, a slot, a timer and a signal. */
export class Attempt {
  permit?: Permit;
  slot?: Bulkhead;
  timer?: NodeJS.Timeout;
  /** Absent while the attempt waits for a lease or a slot. */
  startedAt?: number;
  /** Ends the work, where that can be done from outside. */
  stop?: () => void;
  settled = false;
  aborted?: { readonly reason: unknown; until: number };
  nested?: Set<NestedCall>;
  private controller?: AbortController;

  constructor(
    readonly number: number,
    private readonly gate: Gate,
    private enclosing: Attempt | undefined,
  ) {}

  static current(): Attempt | undefined {
    return context.getStore()?.nearestLive();
  }

  /** Made on demand, since a signal costs more than all the rest of a call. */
  get signal(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController();
      if (this.aborted) this.controller.abort(this.aborted.reason);
    }
    return this.controller.signal;
  }

  /** Runs `work` with this as the current attempt. */
  enclose<T>(work: () => T): T {
    return context.run(this, work);
  }

  /** The probe place that this attempt, or one around it, holds on `gate`. */
  probeOn(gate: Gate): Permit | undefined {
    const holds = this.gate === gate && !this.settled && this.permit?.probe;
    return holds ? this.permit : this.enclosing?.probeOn(gate);
  }

  holdsSlotOn(gate: Gate): boolean {
    if (this.gate === gate && !this.settled && this.slot) return true;
    return this.enclosing?.holdsSlotOn(gate) ?? false;
  }

  settle(): void {
    if (this.settled) return;
    this.settled = true;
    if (this.timer) retire(this.timer);
    // Calls that each start the next would otherwise make a chain without end.
    this.enclosing = this.enclosing?.nearestLive();
  }

  /** Gives up on work that is still running, and tells it so. */
  abort(reason: unknown): void {
    this.settle();
    this.aborted = { reason, until: performance.now() + ABANDON_AFTER };
    this.controller?.abort(reason);
    for (const call of this.nested ?? []) call.cutOff(this);
    if (this.slot && !this.stop) {
      this.timer = setTimeout(() => this.freeSlot(), ABANDON_AFTER).unref();
    }
  }

  /** Aborted work has ended after all. */
  endLate(): void {
    clearTimeout(this.timer);
    if (this.aborted) this.aborted.until = -Infinity;
    this.freeSlot();
  }

  freeSlot(): void {
    const { slot } = this;
    this.slot = undefined;
    slot?.release();
  }

  /**
   * A socket or timer made during an attempt carries its context for good. So an attempt counts
   * only while its work runs, or it would cancel every later call that starts from there.
   */
  nearestLive(): Attempt | undefined {
    const live = !this.settled || (this.aborted && performance.now() < this.aborted.until);
    return live ? this : this.enclosing?.nearestLive();
  }
}
