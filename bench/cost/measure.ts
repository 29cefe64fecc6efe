import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Call } from './ours.js';

const BATCH = 1000;

let n = 0;

/** Unlike the wall clock, it leaves out other processes, and counts the garbage collector's threads. */
export function processorMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** The event loop turns between batches, as it does in a server, and that time counts. */
async function repeat(call: Call, ms: number): Promise<number> {
  const [startedAt, before] = [processorMs(), n];
  while (processorMs() < startedAt + ms) {
    for (let i = 0; i < BATCH; i++) {
      try {
        await call(n++);
      } catch {
        // A refusal is the result that is being timed.
      }
    }
    await nextTurn();
  }
  return ((processorMs() - startedAt) * 1e6) / (n - before);
}

export async function nanosecondsPerCall(call: Call, ms = 600): Promise<number> {
  await repeat(call, 600);
  return repeat(call, ms);
}

export async function bytesPerCall(call: Call, calls: number): Promise<number> {
  const used = (): number => {
    globalThis.gc!();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    return heapUsed + arrayBuffers;
  };
  const before = used();
  for (let i = 0; i < calls; i++) await call(i);
  const grown = used() - before;
  // Keeps the circuits alive until they have been weighed.
  await call(0);
  return grown / calls;
}
