import { abortError } from './cancellation.js';
import { EventLoopLag } from './event-loop-lag.js';
import type { QuotaLedger } from './quota-ledger.js';
import { Shutdown } from './shutdown.js';

/** What calls need to know of the app that they run in. */
export class Runtime {
  readonly lag = new EventLoopLag();
  readonly shutdown = new Shutdown();
  /** Present in an app that has a store. */
  quotas?: QuotaLedger = undefined;
  private readonly closer = new AbortController();
  /** Aborts as the circuits are closed, late in a shutdown, which ends every stream. */
  readonly closed: AbortSignal = this.closer.signal;

  close(): void {
    this.closer.abort(abortError('The app has shut down'));
    this.lag.stop();
  }
}
