// A store whose shared windows answer as the test says, for what an instance does with each reply.
import { boot, tick, useFakeTime } from './app.js';
import { sleep } from './calls.js';

const IDLE = ['start', 'stop', 'acted', 'openedAt', 'created'];

/** Admits the first `count` calls of a request. The rest are told `refusal`. */
export const admitting =
  (count, refusal = {}) =>
  ({ calls }) => ({
    admitted: calls.map((_, i) => (i < count ? '1' : '0')).join(''),
    ...(calls.length > count && refusal),
  });

/**
 * One circuit in fake time. `redis.answer` gives the reply to a request, or nothing if it fails,
 * and `redis.window` what every reply says of a window. `requests` has all that were sent.
 */
export async function withScriptedLedger(rateLimit, options = {}) {
  useFakeTime();
  const requests: any[] = [];
  const redis: any = {
    instances: 2,
    delay: 0,
    lost: [],
    answer: admitting(Infinity),
    window: {},
    async reserve(_, build) {
      const request = build(redis.lost.splice(0));
      const ticket = ['epoch', requests.push(request)];
      if (redis.delay) await sleep(redis.delay);
      const reply = redis.answer(request);
      if (!reply) return void (redis.awaySince = performance.now());
      const usual = { ticket, used: 0, usedForMs: 0, hasWaiters: false, ...redis.window };
      const windows = request.windows.map((__, i) => ({ ...usual, ...reply.windows?.[i] }));
      return { ...reply, windows };
    },
  };
  const session = { ...Object.fromEntries(IDLE.map((name) => [name, () => {}])), quotas: redis };
  const store = { formatVersion: 1, connect: () => session };
  const { app, registry, logs } = await boot({
    store,
    circuits: { dep: { rateLimit, ...options } },
  });
  logs.length = 0;
  await tick(5000);
  const reports = () => requests.flatMap(({ windows }) => windows[0].reports);
  return { app, circuit: registry.get('dep'), logs, redis, requests, reports };
}
