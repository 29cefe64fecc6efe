import type { Phase } from '../breaker/state.js';
import { MAX_DURATION } from '../options/values.js';
import type { Partition } from './partition.js';

/**
 * A wait ends only when someone looks, and a paused worker never does. So while anyone listens
 * for `half-opened`, each open partition has a timer that looks.
 */
export class HalfOpenTimers {
  private readonly listeners = new Set<object>();
  private readonly timers = new Map<Partition, NodeJS.Timeout>();

  constructor(private readonly partitions: () => Partition[]) {}

  /** Returns a function to call when the listener has gone. */
  start(): () => void {
    const listener = {};
    if (this.listeners.add(listener).size === 1) {
      // Not at once, or a listener could be called before `on` has returned.
      for (const partition of this.partitions()) {
        if (!partition.breaker.closed) this.lookIn(0, partition);
      }
    }
    return () => {
      this.listeners.delete(listener);
      if (this.listeners.size === 0) this.clear();
    };
  }

  follow(partition: Partition, phase: Phase): void {
    if (this.listeners.size === 0) return;
    this.forget(partition);
    if (phase.state !== 'open' || phase.until === Infinity) return;
    this.lookIn(phase.until - performance.now(), partition);
  }

  forget(partition: Partition): void {
    clearTimeout(this.timers.get(partition));
    this.timers.delete(partition);
  }

  clear(): void {
    this.listeners.clear();
    for (const partition of this.timers.keys()) this.forget(partition);
  }

  private lookIn(delayMs: number, partition: Partition): void {
    // Following again covers a timer that fires early.
    const look = (): void => this.follow(partition, partition.breaker.phaseAt(performance.now()));
    const delay = Math.min(Math.max(Math.ceil(delayMs), 0), MAX_DURATION);
    this.timers.set(partition, setTimeout(look, delay).unref());
  }
}
