import { tick } from './app.js';
import { fail, succeed } from './calls.js';
import { httpError } from './load.js';

/**
 * Puts a limit on an adaptive circuit, or keeps one on: each call that follows closely on another
 * gets a 429. `pause` lets time pass between them.
 */
export async function throttle(circuit, pause: (ms: number) => Promise<unknown> = tick) {
  for (let pair = 0; pair < 100; pair++) {
    await pause(20).then(() => succeed(circuit));
    await pause(5).then(() => fail(circuit, 1, httpError(429)));
    if (circuit.snapshot().limit) return;
  }
  throw new Error('No limit came on');
}

/** Keeps a limit on for about 12 s, which is more than brief, with bursts that go beyond it. */
export async function keepLimited(circuits, pause: (ms: number) => Promise<unknown>) {
  for (let round = 0; round < 24; round++) {
    for (const circuit of circuits) await succeed(circuit, 30);
    await pause(500);
  }
}

/** The rows of the page, newest first, from an app that has `get` for its admin routes. */
export const rowsOf = async ({ get }, query = '') =>
  (await get(`history?rows=true&${query}`)).history;
