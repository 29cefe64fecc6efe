import { tick } from './app.js';
import { fail } from './calls.js';
import { httpError } from './load.js';

/** Four 429s, which put a limit on an adaptive circuit. `pause` lets time pass between them. */
export async function throttle(circuit, pause: (ms: number) => Promise<unknown> = tick) {
  for (let i = 0; i < 4; i++) await fail(circuit, 1, httpError(429)).then(() => pause(10));
}

/** The rows of the page, newest first, from an app that has `get` for its admin routes. */
export const rowsOf = async ({ get }, query = '') =>
  (await get(`history?rows=true&${query}`)).history;
