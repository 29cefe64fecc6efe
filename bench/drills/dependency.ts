import type { Call } from './traffic.js';
import type { World } from './world.js';

export type Status = 200 | 429 | 503;
export type Send = (
  call: Pick<Call, 'hangs' | 'fails' | 'serviceMs'>,
  answer: (status: Status) => void,
) => void;

/** Milliseconds since the drill began, real or virtual. */
export interface Clock {
  now(): number;
  after(ms: number, run: () => void): void;
}

export const REFUSAL_MS = 2;
const LOOK_FOR_WORKERS_MS = 50;

/** Workers, a queue and a quota. Like a real server, it serves on after a client has left. */
export function dependency(world: Pick<World, 'workers' | 'queue' | 'quota'>, clock: Clock): Send {
  const waiting: (Parameters<Send> | undefined)[] = [];
  let head = 0;
  let busy = 0;
  let looking = false;
  let tokens = Infinity;
  let filledAt = 0;

  function serve(): void {
    while (head < waiting.length && busy < world.workers(clock.now() / 1000)) {
      const [call, answer] = waiting[head]!;
      waiting[head++] = undefined;
      busy++;
      clock.after(call.serviceMs, () => {
        busy--;
        answer(call.fails ? 503 : 200);
        serve();
      });
    }
    if (head === waiting.length || looking) return;
    // Workers may come back while none is finishing.
    looking = true;
    clock.after(LOOK_FOR_WORKERS_MS, () => {
      looking = false;
      serve();
    });
  }

  return (call, answer) => {
    const t = clock.now() / 1000;
    const quota = world.quota(t);
    tokens =
      quota === Infinity ? quota : Math.min(Math.max(quota, 1), tokens + (t - filledAt) * quota);
    filledAt = t;
    if (call.hangs) return;
    if (tokens < 1) return clock.after(REFUSAL_MS, () => answer(429));
    tokens--;
    if (busy >= world.workers(t) && waiting.length - head >= world.queue) {
      return clock.after(REFUSAL_MS, () => answer(503));
    }
    waiting.push([call, answer]);
    serve();
  };
}
