// Fake timers for simulations of millions of calls. General ones go round the event loop after
// each timer to let promises settle, which takes most of such a simulation's time.
import { Agenda } from './agenda.js';

type Callback = (...args: unknown[]) => void;

const realSetImmediate = setImmediate;
const nothing = (): void => {};
const NO_ARGS: unknown[] = [];
const resolved = Promise.resolve();

/** Node keeps every rejected promise until the event loop turns, so it must turn now and then. */
const TIMERS_PER_TURN = 1000;

/** As in Node, a delay is a whole number of milliseconds, and one that is out of range is 1. */
const delayOf = (ms = 1): number => (ms >= 1 && ms < 2 ** 31 ? Math.trunc(ms) : 1);

class Timer {
  /** NaN once it is cleared. A timer stays on the agenda, which skips it if this has changed. */
  dueAt = NaN;

  constructor(
    private readonly clock: VirtualClock,
    private callback: Callback,
    private args: unknown[],
    private readonly ms: number,
    private readonly repeats = false,
  ) {
    this.refresh();
  }

  fire(): void {
    if (this.repeats) this.refresh();
    else this.dueAt = NaN;
    this.callback(...this.args);
  }

  refresh(): this {
    this.dueAt = this.clock.now + this.ms;
    this.clock.agenda.add(this.dueAt, this);
    return this;
  }

  /** Lets go of the call that it was set for, which would otherwise be kept until it is due. */
  close(): void {
    this.dueAt = NaN;
    this.callback = nothing;
    this.args = NO_ARGS;
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }
}

export class VirtualClock {
  /** In milliseconds. */
  now = 0;
  readonly agenda = new Agenda<Timer>();
  private fired = 0;

  /** Fires the timers that are due up to `time`, unless `isOver` ends that sooner. */
  runUntil(time: number, isOver?: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      // A tick that a microtask asks for comes only when no microtask is left.
      const askForTick = (): void => process.nextTick(step);
      const step = (): void => {
        if (isOver?.()) return resolve();
        if (!this.fireNext(time)) {
          this.now = time;
          return resolve();
        }
        if (++this.fired % TIMERS_PER_TURN === 0) realSetImmediate(step);
        else void resolved.then(askForTick);
      };
      void resolved.then(askForTick);
    });
  }

  private fireNext(until: number): boolean {
    for (let at; (at = this.agenda.nextAt) <= until;) {
      const timer = this.agenda.take();
      if (timer.dueAt !== at) continue;
      this.now = at;
      timer.fire();
      return true;
    }
    return false;
  }
}

/** Returns a function that puts the originals back. */
function replace(target: object, fakes: Record<string, unknown>): () => void {
  const originals = Object.keys(fakes).map((name): unknown[] => [name, Reflect.get(target, name)]);
  Object.assign(target, fakes);
  return () => void Object.assign(target, Object.fromEntries(originals));
}

/** Runs `simulate` with the timers and clocks starting at 0, and with `random` as `Math.random`. */
export async function inVirtualTime<T>(
  random: () => number,
  simulate: (clock: VirtualClock) => Promise<T>,
): Promise<T> {
  const clock = new VirtualClock();
  const now = (): number => clock.now;
  const clear = (timer?: Timer): void => timer?.close();
  const restores = [
    replace(globalThis, {
      setTimeout: (run: Callback, ms?: number, ...args: unknown[]) =>
        new Timer(clock, run, args, delayOf(ms)),
      setInterval: (run: Callback, ms?: number, ...args: unknown[]) =>
        new Timer(clock, run, args, delayOf(ms), true),
      setImmediate: (run: Callback, ...args: unknown[]) => new Timer(clock, run, args, 0),
      clearTimeout: clear,
      clearInterval: clear,
      clearImmediate: clear,
    }),
    replace(performance, { now }),
    replace(Date, { now }),
    replace(Math, { random }),
  ];
  try {
    return await simulate(clock);
  } finally {
    for (const restore of restores) restore();
  }
}
