import { MAX_DURATION } from '../../options/values.js';
import type { PipelineCircuit, Refusal } from '../contracts.js';
import { type Place, Queue } from '../queue.js';
import { soon } from '../timers.js';

/** Calls that wait for their turn. Only the first asks, and only when something has changed. */
export class WaitingRoom {
  readonly line = new Queue<() => void>();
  /** What stopped the last that asked. */
  refusal: Refusal = { reason: 'open' };
  private awake = false;
  private timer?: NodeJS.Timeout;

  constructor(private readonly circuit: PipelineCircuit) {}

  wake(): void {
    if (this.awake || this.line.size === 0) return;
    this.awake = true;
    // Not at once, so that whatever woke the room has finished, and cancelled all that it will.
    soon(() => {
      while (this.awake && this.line.first) this.line.first.item();
      this.awake = false;
    });
  }

  blockedBy(refusal: Refusal): void {
    this.refusal = refusal;
    this.awake = false;
    clearTimeout(this.timer);
    const { breaker } = this.circuit;
    const ms =
      refusal.askAgainMs ?? refusal.retryAfterMs ?? breaker.untilNextProbe(performance.now());
    if (this.line.size === 0 || ms === Infinity) return;
    this.timer = setTimeout(() => this.wake(), Math.min(Math.ceil(ms), MAX_DURATION));
  }

  leave(place: Place<() => void> | undefined): void {
    this.line.remove(place);
    if (this.line.size === 0) clearTimeout(this.timer);
  }
}
