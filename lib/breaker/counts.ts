import type { CoreSettings } from '../options/core.js';
import { SendOrder } from './send-order.js';
import type { BreakerPermit, Clock, CountedCall } from './state.js';
import { createWindow, type Window } from './window.js';

/** What a circuit has counted since it last closed. */
export class Counts {
  window: Window;
  /** Failures in a row, in the order of their answers. */
  streak = 0;
  streakStartedAt = 0;
  /** The position of the last call that was sent. */
  sent = 0;
  /** Made at the first failure, so that a healthy key stays small. */
  order?: SendOrder = undefined;

  constructor(settings: CoreSettings) {
    this.window = createWindow(settings);
  }

  /** Whether it knows of no call that failed or was slow. */
  get allGood(): boolean {
    return this.streak + this.window.failures + this.window.slow === 0;
  }

  record(call: CountedCall, clock: Clock): void {
    const { failed, slow } = call;
    if (!failed) this.streak = 0;
    else if (this.streak++ === 0) this.streakStartedAt = clock();
    this.window.record(failed, slow, clock);
    if (failed) (this.order ??= new SendOrder()).mark(call.permit.position, 'failure');
  }

  /** An ignored call breaks no run of failures. */
  ignore({ position }: BreakerPermit): void {
    if (position === 0) return;
    if (position === this.sent) this.sent--;
    else this.order?.mark(position, 'ignored');
  }
}
