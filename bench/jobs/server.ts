import { dependency, REFUSAL_MS } from '../drills/dependency.js';
import { isDown, type Item, luckOf } from './luck.js';
import { meterOf } from './quota.js';
import type { Conditions } from './workload.js';

/** A new error each time, as from a real client, but without the cost of a stack. */
function httpError(status: number, headers: Record<string, string> = {}): Error {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  const error = new Error(`HTTP ${status}`);
  Error.stackTraceLimit = stackTraceLimit;
  return Object.assign(error, { status, headers });
}

/** The drills' workers and queue behind a quota. Returns a function that makes one attempt. */
export function server(conditions: Conditions): (item: Item) => Promise<void> {
  const { workers, queue, quota } = conditions;
  const meter = meterOf(quota);
  const send = dependency(
    { workers: () => workers, queue, quota: () => Infinity },
    { now: () => performance.now(), after: (ms, run) => setTimeout(run, ms) },
  );

  return (item) =>
    new Promise((resolve, reject) => {
      const now = performance.now();
      const luck = luckOf(conditions, item, now);
      const waitMs = luck.hangs ? 0 : meter.roomAt(now) - now;
      if (waitMs > 0) {
        const headers = quota?.retryAfter
          ? { 'retry-after': `${Math.ceil(waitMs / 1000)}` }
          : undefined;
        setTimeout(reject, REFUSAL_MS, httpError(429, headers));
        return;
      }
      if (!isDown(conditions, now)) item.draws++;
      if (luck.hangs) return;
      meter.spend(now);
      send(luck, (status) => {
        if (status === 200) return resolve();
        const wasShed = !luck.fails;
        if (wasShed) item.draws--;
        reject(httpError(item.hopeless ? 500 : status));
      });
    });
}
