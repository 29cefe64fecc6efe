import type { EventBus } from '../events/event-bus.js';
import { summarize } from '../events/failure-summary.js';
import { iso, present } from '../events/reports.js';

/** Whether the store is up. Each change is reported once, as a `store` event. */
export class Health {
  status: 'up' | 'down' = 'down';
  private failure: unknown;
  /** Nothing is reported while the app boots or shuts down. */
  private reporting = false;

  constructor(private readonly bus: EventBus) {}

  /** `failure` is what the boot's wait ended with, if it ran out. */
  startReporting(failure: unknown): void {
    this.reporting = true;
    this.failure ??= failure;
    if (this.status === 'down') this.report();
  }

  stopReporting(): void {
    this.reporting = false;
  }

  succeeded(): void {
    this.become('up');
  }

  failed(error: unknown): void {
    this.failure = error;
    this.become('down');
  }

  private become(status: 'up' | 'down'): void {
    if (status === this.status) return;
    this.status = status;
    if (this.reporting) this.report();
  }

  private report(): void {
    const { status } = this;
    const reason = status === 'down' ? summarize(this.failure).message : undefined;
    this.bus.emit(present({ type: 'store', at: iso(), status, reason }));
  }
}
