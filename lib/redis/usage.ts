import type { StoreHost } from '../circuits/store.js';
import { MINUTE } from '../events/per-minute.js';
import { idOf } from './format.js';
import type { RequestLoop } from './request-loop.js';

const NAMES_PER_OPERATION = 1000;

/** Tells the fleet, once a minute, which circuits this instance uses. That sets the quorum. */
export class Usage {
  /** By circuit: its calls as of the last heartbeat, and the last minute that it was reported for. */
  private readonly seen = new Map<string, { calls: number; minute?: number }>();

  constructor(
    private readonly host: StoreHost,
    private readonly requests: RequestLoop,
  ) {}

  /** With `again`, it repeats this minute's, which Redis may have lost. */
  report(again = false): void {
    const minute = Math.floor(this.requests.clock.now() / MINUTE);
    const roots: string[] = [];
    for (const [name, { tally }] of this.host.circuits) {
      const { successes, failures, ignored, refused } = tally.totals;
      const calls = successes + failures + ignored + refused;
      const last = this.seen.get(name) ?? { calls: 0 };
      const isDue = last.minute === minute ? again : calls > last.calls;
      this.seen.set(name, { calls, minute: isDue ? minute : last.minute });
      if (isDue) roots.push(idOf({ name }));
    }
    while (roots.length > 0) {
      void this.requests.send({ op: 'use', roots: roots.splice(0, NAMES_PER_OPERATION) });
    }
  }
}
