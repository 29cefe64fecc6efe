import type { EventBus } from '../events/event-bus.js';
import { summarize } from '../events/failure-summary.js';
import { iso, present } from '../events/reports.js';

/** Whether the store is up, told once each way. */
export class Health {
  status: 'up' | 'down' = 'down';
  /** A lease took too long. Sharing goes on, but probes do not wait until Redis is quick again. */
  private slow = false;
  private failure: unknown;
  /** Nothing is told while the app boots or shuts down. */
  private telling = false;

  constructor(
    private readonly bus: EventBus,
    private readonly leaseWait: number,
  ) {}

  /** `failure` is what the boot's wait ended with, if it ran out. */
  startTelling(failure: unknown): void {
    this.telling = true;
    this.failure ??= failure;
    if (this.status === 'down') this.tell();
  }

  stopTelling(): void {
    this.telling = false;
  }

  answered(roundTripMs: number): void {
    this.slow &&= roundTripMs > this.leaseWait;
    if (!this.slow) this.become('up');
  }

  failed(error: unknown): void {
    this.failure = error;
    this.become('down');
  }

  tooSlow(error: unknown): void {
    this.slow = true;
    this.failed(error);
  }

  private become(status: 'up' | 'down'): void {
    if (status === this.status) return;
    this.status = status;
    if (this.telling) this.tell();
  }

  private tell(): void {
    const { status } = this;
    const reason = status === 'down' ? summarize(this.failure).message : undefined;
    this.bus.emit(present({ type: 'store', at: iso(), status, reason }));
  }
}
