import { within } from '../settings.js';
import type { Protect } from './play.js';

const REFUSED = new Error('refused');

export const withTimeout =
  (ms: number): Protect =>
  (work) =>
    within(ms, work);

/** Client-side throttling from Google's SRE book: K = 2, over the last two minutes. */
export function sreThrottle(send: Protect): Protect {
  const seconds: { at: number; requests: number; accepts: number }[] = [];
  let requests = 0;
  let accepts = 0;

  function record(requested: number, accepted: number): void {
    const at = Math.floor(performance.now() / 1000);
    if (seconds.at(-1)?.at !== at) seconds.push({ at, requests: 0, accepts: 0 });
    seconds.at(-1)!.requests += requested;
    seconds.at(-1)!.accepts += accepted;
    requests += requested;
    accepts += accepted;
    while (seconds[0]!.at <= at - 120) {
      const old = seconds.shift()!;
      requests -= old.requests;
      accepts -= old.accepts;
    }
  }

  return async (work) => {
    let accepted = 0;
    try {
      if (Math.random() < (requests - 2 * accepts) / (requests + 1)) throw REFUSED;
      await send(work);
      accepted = 1;
    } finally {
      record(1, accepted);
    }
  };
}

/** The AIMD limit of Netflix's concurrency-limits: from 20, up to 200, and down by a tenth. */
export function aimdLimit(send: Protect, floor: number): Protect {
  let limit = 20;
  let inFlight = 0;

  return async (work) => {
    if (inFlight >= limit) throw REFUSED;
    const load = ++inFlight;
    try {
      await send(work);
      if (load * 2 >= limit) limit = Math.min(200, limit + 1);
    } catch (error) {
      limit = Math.max(floor, Math.floor(limit * 0.9));
      throw error;
    } finally {
      inFlight--;
    }
  };
}
