// A database takes every query at once, and they share its processors (processor sharing). Up to
// the knee each runs at full speed. Beyond it they also get in each other's way.
import { Agenda } from '../agenda.js';
import type { Send } from '../drills/dependency.js';
import type { Knee } from './workload.js';

/** The share of its best throughput that is left under any load. */
const FLOOR = 0.2;

/** Like a real one, it works on after a client has left. */
export function database({ calls, fall }: Knee): Send {
  /** Answers, by the `progress` at which each is ready. */
  const running = new Agenda<() => void>();
  /** The milliseconds of work that a query would have got, had it run from the start. */
  let progress = 0;
  let updatedAt = 0;
  let timer: NodeJS.Timeout | undefined;

  function speed(): number {
    const overload = Math.max(1, running.size / calls);
    return Math.max(FLOOR, overload ** -fall) / overload;
  }

  function catchUp(): void {
    const now = performance.now();
    progress += (now - updatedAt) * speed();
    updatedAt = now;
  }

  function awaitNext(): void {
    clearTimeout(timer);
    if (running.size === 0) return;
    timer = setTimeout(finish, Math.ceil((running.nextAt - progress) / speed()));
  }

  function finish(): void {
    catchUp();
    while (running.nextAt <= progress) running.take()();
    awaitNext();
  }

  return ({ serviceMs, fails }, answer) => {
    catchUp();
    running.add(progress + serviceMs, () => answer(fails ? 503 : 200));
    awaitNext();
  };
}
