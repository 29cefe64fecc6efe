import type { Quota } from './workload.js';

/** Keeps count of a quota. Times are in milliseconds, and those given to `spend` never go back. */
export interface Meter {
  /** The first time from `now` on at which a call is within the quota. */
  roomAt(now: number): number;
  spend(now: number): void;
}

/** A token bucket, kept as the time at which it will be full again (GCRA). */
function bucket(gapMs: number, burst: number): Meter {
  let fullAt = 0;
  return {
    roomAt: (now) => Math.max(now, fullAt - (burst - 1) * gapMs),
    spend: (now) => void (fullAt = Math.max(fullAt, now) + gapMs),
  };
}

function fixedWindow(limit: number, windowMs: number): Meter {
  let endsAt = 0;
  let used = 0;
  return {
    roomAt: (now) => (used < limit ? now : Math.max(now, endsAt)),
    spend(now) {
      if (now >= endsAt) {
        endsAt = (Math.floor(now / windowMs) + 1) * windowMs;
        used = 0;
      }
      used++;
    },
  };
}

export function meterOf(quota?: Quota): Meter {
  if (!quota) return { roomAt: (now) => now, spend() {} };
  const { limit, seconds, burst } = quota;
  return burst ? bucket((1000 * seconds) / limit, burst) : fixedWindow(limit, 1000 * seconds);
}
