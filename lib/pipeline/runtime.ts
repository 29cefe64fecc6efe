import { abortError } from './cancellation.js';
import { EventLoopLag } from './event-loop-lag.js';

/** What calls need to know of the app that they run in. */
export class Runtime {
  readonly lag = new EventLoopLag();
  private readonly shutdown = { begun: new AbortController(), ended: new AbortController() };
  /** Aborts as shutdown begins, which ends every wait. */
  readonly closing: AbortSignal = this.shutdown.begun.signal;
  /** Aborts as shutdown ends, which ends every stream. */
  readonly closed: AbortSignal = this.shutdown.ended.signal;

  beginShutdown(): void {
    this.shutdown.begun.abort();
  }

  endShutdown(): void {
    this.beginShutdown();
    this.shutdown.ended.abort(abortError('The app has shut down'));
    this.lag.stop();
  }
}
