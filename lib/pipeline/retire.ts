/** Fake timers gain nothing here, and may never come to the end of a tick. */
const realSetTimeout = 'clock' in setTimeout ? undefined : setTimeout;

let last: NodeJS.Timeout | undefined;

function clearLast(): void {
  clearTimeout(last);
  last = undefined;
}

/**
 * Clears a timer by the end of this tick. Node takes down its list for a duration with the last
 * timer in it, and building it again for the next call would be a fifth of that call's cost.
 */
export function retire(timer: NodeJS.Timeout): void {
  if (setTimeout !== realSetTimeout) return clearTimeout(timer);
  if (last) clearTimeout(last);
  else process.nextTick(clearLast);
  last = timer;
}
