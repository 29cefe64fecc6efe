import fc from 'fast-check';
import { CircuitOpenError } from 'nestjs-circuit-breaker';
import { expect, it, onTestFinished } from 'vitest';
import { boom, sleep } from '../support/calls.js';
import { eventually, fleet } from '../support/fleet.js';
import { lengthOf } from '../support/length.js';
import { describeWith } from '../support/programs.js';

const SIZE = 4;
const KEYS = [undefined, 'a', 'b'];
const SEEDS = (process.env.CHAOS_SEEDS ?? lengthOf({ short: '1', full: '1,2,3' }))
  .split(',')
  .map(Number);

const step = fc.record({
  what: fc.constantFrom(
    'outage',
    'outage',
    'sick',
    'recovery',
    'restart',
    'act',
    'act',
    'pause',
    'resume',
    'resume',
    'flush',
    'restartRedis',
  ),
  who: fc.nat(SIZE - 1),
  key: fc.constantFrom(...KEYS),
  action: fc.constantFrom('trip', 'forceOpen', 'forceClosed', 'reset', 'reset'),
  pause: fc.nat(200),
});

describeWith('redis-server', 'a fleet in chaos', () => {
  it.each(SEEDS)(
    'agrees again, and shows no caller a store error (seed %i)',
    async (seed) => {
      const options = { openDuration: 80, failureThreshold: 2 };
      const { redis, instances, join } = await fleet(SIZE, options);
      let sick = new Set<number>();
      const errors = new Set();
      const calls = { started: 0, ended: 0 };
      const load = setInterval(() => {
        for (const [i, { circuit }] of instances.entries()) {
          for (const key of KEYS) {
            calls.started++;
            circuit
              .forKey(key)
              .execute(() => sleep(1).then(() => sick.has(i) && Promise.reject(boom)))
              .catch((error) => errors.add(error instanceof CircuitOpenError ? 'refused' : error))
              .finally(() => calls.ended++);
          }
        }
      }, 10);
      onTestFinished(() => clearInterval(load));

      const mishaps = {
        outage: () => (sick = new Set(instances.keys())),
        sick: ({ who }) => sick.add(who),
        recovery: () => sick.clear(),
        restart: async ({ who }) => {
          await instances[who].app.close();
          instances[who] = await join();
        },
        act: ({ who, key, action }) => instances[who].circuit.forKey(key)[action](),
        pause: () => redis.pause(),
        resume: () => redis.resume(),
        flush: () => void redis.admin.flushall().catch(() => {}),
        restartRedis: () => redis.stop().then(redis.start),
      };
      for (const next of fc.sample(step, { seed, numRuns: 40 })) {
        await mishaps[next.what](next);
        await sleep(next.pause);
      }
      redis.resume();
      sick.clear();

      const viewOf = ({ circuit, health }) => ({
        store: health().store,
        cells: KEYS.map((key) => {
          const { state, override } = circuit.forKey(key).snapshot();
          return override ? `forced ${override}` : state;
        }),
      });
      const disagreements = () => {
        const cells = viewOf(instances[0]).cells.map((one) =>
          /forced/.test(one) ? one : 'closed',
        );
        const wanted = JSON.stringify({ store: 'up', cells });
        return instances.map(viewOf).filter((view) => JSON.stringify(view) !== wanted);
      };
      await eventually(disagreements).toEqual([]);
      instances.push(await join());
      await eventually(disagreements).toEqual([]);

      clearInterval(load);
      await eventually(() => calls.started - calls.ended).toBe(0);
      expect(errors).toEqual(new Set([boom, 'refused']));
    },
    90_000,
  );
});
