import type { Call, Permit, Refusal, Wait } from '../../pipeline/contracts.js';
import { microtask } from '../../pipeline/timers.js';
import { amountIn } from './options.js';
import type { Window } from './window.js';

/** The share of a window that is spread out. Live calls beyond it are refused for one window. */
const SPREAD_SHARE = 0.25;

/** Spreading ends a job up to one window later, which would matter to one shorter than this. */
const LONG_BACKLOG_IN_WINDOWS = 10;

/**
 * Keeps a long backlog from filling a window in one burst, which would lock out the live calls
 * that come after it until the window is over. The backlog takes most of the window at once, and
 * the rest evenly over its span. From then on, room comes back as evenly as it was taken.
 *
 * The size of a burst is not known until it is over. So the calls that would take that last part
 * are held until the end of the present tick, and counted.
 */
export class Spreading {
  private until = 0;
  /** The calls that are being held, and how many windows they would fill. */
  private heldCalls = 0;
  private heldWindows = 0;

  /** The time for which a waiter that fits would have to stay back, if it were in a long backlog. */
  delay(windows: readonly Window[], call: Call, cost: number, now: number): number {
    if (!call.canWait || call.outOfTime) return 0;
    let ms = 0;
    for (const { settings, log } of windows) {
      const { limit, per } = settings;
      const part = Math.floor(limit * SPREAD_SHARE);
      const left = limit - log.amount - amountIn(settings, cost);
      if (left >= part) continue;
      // What must be left shrinks from `part` to nothing, as the time for more room comes nearer.
      const untilMoreRoom = log.timeUntil('amount', log.amount * (1 - 1e-9), false, now);
      ms = Math.max(ms, untilMoreRoom - (per * (Math.max(0, left) + 1)) / (part + 1));
    }
    return ms;
  }

  isOn(now: number): boolean {
    return now < this.until;
  }

  /** Later waiters must not overtake those that are held. */
  get isHolding(): boolean {
    return this.heldCalls > 0;
  }

  hold(windows: readonly Window[], cost: number, decide: () => Permit | Refusal): Wait {
    const fill = ({ settings }: Window): number => amountIn(settings, cost) / settings.limit;
    const fullest = windows.reduce((one, other) => (fill(other) > fill(one) ? other : one));
    const wait: Wait = (done) => {
      let waiting = true;
      this.heldCalls++;
      this.heldWindows += fill(fullest);
      if (this.heldWindows >= LONG_BACKLOG_IN_WINDOWS) {
        this.until = performance.now() + fullest.settings.per;
      }
      microtask(() => {
        this.heldCalls--;
        this.heldWindows = 0;
        if (waiting) done(decide());
      });
      return () => (waiting = false);
    };
    return Object.assign(wait, { brief: true });
  }
}
