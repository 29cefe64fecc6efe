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
    if (this.listeners.add(listener).size === 1)
      this.partitions().forEach((one) => this.follow(one));
    return () => {
      if (this.listeners.delete(listener) && this.listeners.size === 0) this.clear();
    };
  }

  follow(partition: Partition): void {
    const { breaker } = partition;
    this.forget(partition);
    if (this.listeners.size === 0 || breaker.phase.state !== 'open' || breaker.override) return;
    const delay = Math.min(
      Math.max(Math.ceil(breaker.phase.until - performance.now()), 0),
      MAX_DURATION,
    );
    const look = (): void => {
      breaker.phaseAt(performance.now());
      // The timer may have fired early.
      this.follow(partition);
    };
    this.timers.set(partition, setTimeout(look, delay).unref());
  }

  forget(partition: Partition): void {
    clearTimeout(this.timers.get(partition));
    this.timers.delete(partition);
  }

  clear(): void {
    this.listeners.clear();
    for (const partition of this.timers.keys()) this.forget(partition);
  }
}
