import type { CoreSettings } from '../options/core.js';

import type { Clock, CountedCall } from './state.js';
import { createWindow, type Window } from './window.js';

/** What a circuit has counted since it last closed. */
export class Counts {
  window: Window;
  /** Failures in a row. */
  streak = 0;
  streakStartedAt = 0;

  constructor(settings: CoreSettings) {
    this.window = createWindow(settings);
  }

  record({ failed, slow }: CountedCall, clock: Clock): void {
    if (!failed) this.streak = 0;
    else if (this.streak++ === 0) this.streakStartedAt = clock();
    this.window.record(failed, slow, clock);
  }
}
