import type { Settings } from '../options/settings.js';

/** Slots for calls in flight, and a first-in, first-out queue for the rest. */
export class Bulkhead {
  active = 0;
  private readonly queue = new Set<() => void>();
  private draining = false;

  constructor(private readonly circuit: { readonly settings: Settings }) {}

  get queued(): number {
    return this.queue.size;
  }

  /** Takes a slot, if one is free and nobody is waiting for it. */
  acquire(): boolean {
    if (this.queue.size > 0 || !this.hasRoom()) return false;
    this.active++;
    return true;
  }

  /**
   * Calls `granted` once a slot has been taken for it, or `refused` if the queue is full or the
   * wait too long. Returns a function that leaves the queue.
   */
  wait(granted: () => void, refused: () => void): (() => void) | undefined {
    const { bulkhead } = this.circuit.settings;
    if (!bulkhead || this.queue.size >= bulkhead.maxQueue) {
      refused();
      return undefined;
    }
    const leave = (): void => {
      clearTimeout(timer);
      this.queue.delete(enter);
    };
    const enter = (): void => {
      leave();
      this.active++;
      granted();
    };
    const timer = setTimeout(() => {
      leave();
      refused();
    }, bulkhead.queueTimeout);
    this.queue.add(enter);
    return leave;
  }

  release(): void {
    this.active--;
    this.drain();
  }

  /** A loop, not recursion: a long queue of calls that end at once must not fill the stack. */
  drain(): void {
    if (this.draining) return;
    this.draining = true;
    for (const enter of this.queue) {
      if (!this.hasRoom()) break;
      enter();
    }
    this.draining = false;
  }

  private hasRoom(): boolean {
    const { bulkhead, enforce } = this.circuit.settings;
    return !bulkhead || !enforce || this.active < bulkhead.maxConcurrent;
  }
}
