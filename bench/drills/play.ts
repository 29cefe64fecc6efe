import { inVirtualTime } from '../virtual-time.js';
import { dependency, type Send } from './dependency.js';
import { type Call, traffic } from './traffic.js';
import { type Drill, seeded, type World, worldOf } from './world.js';

export type Work = () => Promise<void>;
export type Protect = (work: Work) => Promise<unknown>;

/** Gives each of the world's instances its own protection. */
export type Contestant = (world: World) => Promise<Protect[]>;

const ERRORS = {
  429: Object.assign(new Error('Too Many Requests'), { status: 429 }),
  503: Object.assign(new Error('Service Unavailable'), { status: 503 }),
};

/** Makes one call, and notes what it got. */
export function make(call: Call, protect: Protect, send: Send): void {
  const work: Work = () =>
    new Promise((resolve, reject) => {
      call.got = -1;
      send(call, (status) => (status === 200 ? resolve() : reject(ERRORS[status])));
    });
  protect(work).then(
    () => (call.got = 1),
    () => {},
  );
}

/** Plays a drill in virtual time. */
export async function play(drill: Drill, contestant: Contestant, seed: number): Promise<Call[]> {
  const random = seeded(seed);
  const world = worldOf(drill, random);
  const calls = traffic(drill, world, random);
  return inVirtualTime(seeded(seed + 1), async (clock) => {
    const send = dependency(world, {
      now: () => clock.now,
      after: (ms, run) => setTimeout(run, Math.round(ms)),
    });
    const instances = await contestant(world);
    for (const call of calls) {
      await clock.runUntil(Math.round(call.at));
      make(call, instances[call.instance]!, send);
    }
    await clock.runUntil(clock.now + Math.min(world.timeoutMs, 60_000));
    return calls;
  });
}
