import { dependency, REFUSAL_MS, type Send } from '../drills/dependency.js';
import { errorOf } from '../errors.js';
import { database } from './database.js';
import { isDown, type Item, luckOf } from './luck.js';
import { meterOf } from './quota.js';
import { type Conditions, type Fault, incidentAt } from './workload.js';

const UNAVAILABLE: Fault = { error: 503 };

function backEnd(conditions: Conditions): Send {
  const { workers, warmUp = 0, queue, knee } = conditions;
  if (knee) return database(knee);
  const workersAt = (t: number): number => {
    if (incidentAt(conditions, t * 1000)?.kind === 'pause') return 0;
    return t < warmUp ? 1 + Math.floor(((workers - 1) * t) / warmUp) : workers;
  };
  return dependency(
    { workers: workersAt, queue, quota: () => Infinity },
    { now: () => performance.now(), after: (ms, run) => setTimeout(run, ms) },
  );
}

/** A back end behind a quota and a lock-out. Returns a function that makes one attempt. */
export function server(conditions: Conditions): (item: Item) => Promise<void> {
  const { quota, lockout, fault: usualFault = UNAVAILABLE } = conditions;
  const meter = meterOf(quota);
  const send = backEnd(conditions);
  let inFlight = 0;
  let lockedUntil = 0;

  /** The 429 for a call that comes at `now`, if it gets one. */
  function refusalAt(now: number): Error | undefined {
    const waitMs = meter.roomAt(now) - now;
    if (!lockout) {
      return waitMs > 0 ? errorOf(429, quota?.retryAfter ? waitMs / 1000 : undefined) : undefined;
    }
    if (now >= lockedUntil) {
      if (waitMs <= 0 && inFlight < (lockout.inFlight ?? Infinity)) return undefined;
      lockedUntil = now + 1000 * lockout.seconds;
    }
    const hints = { left: (lockedUntil - now) / 1000, whole: lockout.seconds };
    return errorOf(429, lockout.hint && hints[lockout.hint]);
  }

  return (item) =>
    new Promise((resolve, reject) => {
      const now = performance.now();
      const luck = luckOf(conditions, item, now);
      const refusal = luck.hangs ? undefined : refusalAt(now);
      if (refusal) return void setTimeout(reject, REFUSAL_MS, refusal);
      const drawn = isDown(conditions, now) ? 0 : 1;
      item.draws += drawn;
      if (luck.hangs) return;
      meter.spend(now);
      inFlight++;
      send(luck, (status) => {
        inFlight--;
        if (status === 200) return resolve();
        const wasShed = !luck.fails;
        if (wasShed) item.draws -= drawn;
        const { error, retryAfter } = luck.fault ?? usualFault;
        reject(errorOf(error, retryAfter));
      });
    });
}
