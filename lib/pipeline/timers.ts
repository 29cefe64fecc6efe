const realSetTimeout = 'clock' in setTimeout ? undefined : setTimeout;

/** Fake timers have no event loop, and may never come to the end of a tick. */
export const onRealTimers = (): boolean => setTimeout === realSetTimeout;

/**
 * `performance.now()`, for code that every call runs. Node defines that global by a getter, which
 * V8 finds much sooner as a property than by its bare name.
 */
export const readClock = (): number => globalThis.performance.now();

/** Enough for an answer that takes several turns of the loop to read. */
const MAX_GRACE = 50;

/** Node runs timers before it reads sockets, so an answer may be waiting as a timeout falls due. */
export function afterWaitingAnswers(dueAt: number, timeOut: () => void): void {
  if (!onRealTimers()) return timeOut();
  const late = Math.max(0, performance.now() - dueAt);
  setTimeout(() => setImmediate(timeOut), Math.min(late, MAX_GRACE));
}

const resolved = Promise.resolve();

/** Unlike `queueMicrotask`, it is left alone by every kind of fake timers. */
export const microtask = (step: () => void): void => void resolved.then(step);

/** Runs `step` once every `await` that needs no I/O or timer is through. */
export const afterMicrotasks = (step: () => void): void => microtask(() => process.nextTick(step));

let last: NodeJS.Timeout | undefined;

function clearLast(): void {
  clearTimeout(last);
  last = undefined;
}

/**
 * Clears a timer by the end of this tick. Node takes down its list for a duration with the last
 * timer in it, and building it again for the next call would be much of that call's cost.
 */
export function clearTimerLazily(timer: NodeJS.Timeout): void {
  if (!onRealTimers()) return clearTimeout(timer);
  if (last) clearTimeout(last);
  else process.nextTick(clearLast);
  last = timer;
}
