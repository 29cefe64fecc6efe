import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Call } from './ours.js';

const BATCH = 1000;

let n = 0;

/** Unlike the wall clock, it leaves out other processes, and counts the garbage collector's threads. */
export function processorMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

async function inTurn(call: Call): Promise<void> {
  for (let i = 0; i < BATCH; i++) {
    try {
      await call(n++);
    } catch {
      // A refusal is the result that is being timed.
    }
  }
}

const atOnce = (call: Call, calls: number): Promise<unknown> =>
  Promise.all(Array.from({ length: calls }, () => call(n++)));

/** The event loop turns between batches, as it does in a server, and that time counts. */
async function repeat(call: Call, ms: number, inFlight: number): Promise<number> {
  const [startedAt, before] = [processorMs(), n];
  while (processorMs() < startedAt + ms) {
    await (inFlight > 1 ? atOnce(call, inFlight) : inTurn(call));
    await nextTurn();
  }
  return ((processorMs() - startedAt) * 1e6) / (n - before);
}

export async function nanosecondsPerCall(call: Call, ms = 600, inFlight = 1): Promise<number> {
  await repeat(call, 600, inFlight);
  return repeat(call, ms, inFlight);
}

export async function bytesPerCall(call: Call, calls: number): Promise<number> {
  const used = (): number => {
    globalThis.gc!();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    return heapUsed + arrayBuffers;
  };
  // The first calls have the code compiled, which is no part of what each one takes.
  for (let i = 0; i < calls; i++) await call(i);
  const before = used();
  for (let i = calls; i < 2 * calls; i++) await call(i);
  const grown = used() - before;
  // Keeps the circuits alive until they have been weighed.
  await call(0);
  return grown / calls;
}
