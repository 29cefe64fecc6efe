import { install } from '@sinonjs/fake-timers';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { mersenne } from 'pure-rand/generator/mersenne';
import type { Breaker } from './breakers.js';
import type { Drill } from './drills.js';

export interface CallRecord {
  /** In seconds. */
  readonly at: number;
  /** The chance of failure when it arrived. */
  readonly chance: number;
  fate: 'served' | 'wasted' | 'refused';
}

const FAILURE = new Error('down');

function seeded(seed: number): () => number {
  const generator = mersenne(seed);
  return () => uniformFloat64(generator);
}

/** Plays a drill in virtual time. For one seed, every breaker meets the very same calls. */
export async function simulate(
  drill: Drill,
  breaker: Breaker,
  seed: number,
): Promise<CallRecord[]> {
  const { rate = 100, seconds = 120, hangs } = drill;
  const random = seeded(seed);
  const between = (min: number, max: number): number => min + random() * (max - min);
  const dependency = drill.dependency(between);
  const realRandom = Math.random;
  Math.random = seeded(seed + 1000);
  const clock = install({
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
  });
  const protect = await breaker();

  const calls: CallRecord[] = [];
  const lastSecond: number[] = [];
  const chanceAt = (t: number): number => {
    while (lastSecond[0]! < t - 1) lastSecond.shift();
    return dependency(t, lastSecond.length);
  };
  const gap = (): number => -Math.log(1 - random()) / rate;

  for (let at = gap(); at < seconds; at += gap()) {
    await clock.tickAsync(Math.round(at * 1000) - clock.now);
    const call: CallRecord = { at, chance: chanceAt(clock.now / 1000), fate: 'refused' };
    const [luck, latency] = [random(), between(10, 30)];
    calls.push(call);
    protect(() => {
      const fails = luck < chanceAt(clock.now / 1000);
      call.fate = fails ? 'wasted' : 'served';
      lastSecond.push(clock.now / 1000);
      return new Promise((resolve, reject) => {
        if (!fails) setTimeout(resolve, latency);
        else if (!hangs) setTimeout(reject, latency, FAILURE);
      });
    }).catch(() => {});
  }
  await clock.tickAsync(2000);
  clock.uninstall();
  Math.random = realRandom;
  return calls;
}
