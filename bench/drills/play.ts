import type { CircuitSnapshot } from 'nestjs-circuit-breaker';
import { errorOf } from '../errors.js';
import { asClient, type Setting, type Timing } from '../settings.js';
import { inVirtualTime } from '../virtual-time.js';
import { dependency, type Send } from './dependency.js';
import { type Call, traffic } from './traffic.js';
import { type Drill, seeded, type World, worldOf } from './world.js';

export type Work = () => Promise<void>;
export type Protect = (work: Work) => Promise<unknown>;

/** One instance of an app. Only ours has a snapshot. */
export type Instance = Protect & { readonly snapshot?: () => CircuitSnapshot };

/** Gives each of the world's instances its own protection. */
export type Contestant = (world: World) => Promise<Instance[]>;

/** Makes one call, and notes what it got. An answer that comes too late was sent for in vain. */
export function make(
  call: Call,
  protect: Protect,
  send: Send,
  timing: Timing = { setting: 'ours', timeoutMs: Infinity },
): void {
  const ask: Work = () =>
    new Promise((resolve, reject) => {
      call.got = -1;
      send(call, (status) => (status === 200 ? resolve() : reject(errorOf(status))));
    });
  const uselessAt = performance.now() + timing.timeoutMs;
  protect(() => asClient(timing, ask)).then(
    () => (call.got = performance.now() <= uselessAt ? 1 : -1),
    () => {},
  );
}

/** Plays a drill in virtual time. */
export async function play(
  drill: Drill,
  contestant: Contestant,
  seed: number,
  setting?: Setting,
): Promise<Call[]> {
  const random = seeded(seed);
  const world = worldOf(drill, random, setting);
  const calls = traffic(drill, world, random);
  return inVirtualTime(seeded(seed + 1), async (clock) => {
    const send = dependency(world, {
      now: () => clock.now,
      after: (ms, run) => setTimeout(run, Math.round(ms)),
    });
    const instances = await contestant(world);
    for (const call of calls) {
      await clock.runUntil(Math.round(call.at));
      make(call, instances[call.instance]!, send, world);
    }
    await clock.runUntil(clock.now + Math.min(world.timeoutMs, 60_000));
    return calls;
  });
}
