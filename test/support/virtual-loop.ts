// An event loop in virtual time that can stall. The library does not watch for stalls under fake
// timers, so import this file before the library, which then takes these timers for the real ones.
import { AsyncResource } from 'node:async_hooks';

let now = 0;
let busyMs = 0;
/** In the order in which they are due. */
const pending: Timer[] = [];

class Timer {
  dueAt = 0;

  constructor(
    readonly run: () => void,
    readonly ms: number,
    readonly repeats: boolean,
  ) {
    this.refresh();
  }

  refresh() {
    this.close();
    this.dueAt = now + this.ms;
    pending.splice(pending.findLastIndex(({ dueAt }) => dueAt <= this.dueAt) + 1, 0, this);
    return this;
  }

  close() {
    const index = pending.indexOf(this);
    if (index >= 0) pending.splice(index, 1);
  }

  ref() {
    return this;
  }

  unref() {
    return this;
  }
}

const schedule =
  (repeats) =>
  (run, ms = 0, ...args) =>
    new Timer(
      AsyncResource.bind(() => run(...args)),
      Math.max(1, Math.trunc(ms)),
      repeats,
    );
const clear = (timer) => timer?.close();

Object.assign(globalThis, {
  setTimeout: schedule(false),
  setInterval: schedule(true),
  clearTimeout: clear,
  clearInterval: clear,
});
performance.now = () => now;
performance.eventLoopUtilization = (): any => ({ active: busyMs });

const settle = () => new Promise((resolve) => setImmediate(resolve));

export const loop = {
  /** Lets `ms` pass on a loop that is free. */
  async run(ms) {
    const end = now + ms;
    await settle();
    while (pending.length > 0 && pending[0].dueAt <= end) {
      const timer = pending.shift()!;
      now = Math.max(now, timer.dueAt);
      if (timer.repeats) timer.refresh();
      timer.run();
      await settle();
    }
    now = end;
  },

  /** Blocks the loop for `ms`, and then runs the timers that fell due meanwhile. */
  stall(ms) {
    now += ms;
    busyMs += ms;
    return loop.run(0);
  },
};
