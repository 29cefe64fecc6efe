import { install } from '@sinonjs/fake-timers';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { vi } from 'vitest';
import { seeded } from '../../bench/drills/world.js';
import { compile } from './app.js';
import { boom, outcomeOf, sleep } from './calls.js';
import { keyOf } from './fleet.js';
import { virtualRedis } from './virtual-redis.js';

/** Times are milliseconds from the start. */
export interface Member {
  /** The time between its calls, or between its batches or jobs. */
  every: number;
  /** Calls that it sends together. */
  batch?: number;
  /** Calls that it sends one after another, each as soon as the last has ended. */
  job?: number;
  /** The time of its first call. */
  startsAt?: number;
  /** The share of its calls that fail at any time. */
  noise?: number;
  latency: number;
  /** How long a failure takes, if not `latency`. */
  failsAfter?: number;
  /** Its calls still fail after the outage. */
  sick?: boolean;
  /** Its distance from Redis, one way. */
  delay?: number;
  /** The share of Redis's replies and news that it loses. */
  loss?: number;
  fate?: { what: 'is killed' | 'shuts down' | 'restarts'; at: number };
}

export interface Scenario {
  seed: number;
  members: Member[];
  /** The classic rules hold unless these name `adaptive`. */
  options?: object;
  /** Every instance's calls fail, or the given share of them. */
  outage: { from: number; to: number; share?: number };
  /** Calls that are sent in this span get no answer until its end. */
  hang?: { from: number; to: number };
  /** When the sick instances fail, if not always, and what share of their calls. */
  sickness?: { from: number; to: number; share?: number };
  /** Calls go to these in turn. */
  keys?: string[];
  /** Calls a second, beyond which the dependency answers 429. */
  quota?: number;
  /** It ends sooner, once the healthy have been closed for `stayClosed`. */
  until: number;
  stayClosed?: number;
  evictions?: { key: string; at: number }[];
  redisFaults?: { what: 'stalls' | 'is flushed' | 'steps back'; at: number }[];
}

export interface Call {
  at: number;
  key?: string;
  result?: 'served' | 'failed' | 'refused';
}

const ALWAYS = { from: 0, to: Infinity };
const tooManyRequests = Object.assign(new Error('Too Many Requests'), {
  response: { status: 429 },
});

/** A token bucket that holds one second's calls. Returns whether there was a token. */
function quotaOf(perSecond: number | undefined) {
  if (!perSecond) return () => true;
  let [tokens, filledAt] = [perSecond, 0];
  return (now: number) => {
    tokens = Math.min(perSecond, tokens + ((now - filledAt) * perSecond) / 1000);
    filledAt = now;
    return tokens >= 1 && tokens-- > 0;
  };
}

const START = Date.UTC(2030, 0);

/** Plays a scenario, with a store if there is a Redis. A probe is noted by its time since the opening. */
export async function play(scenario: Scenario, admin?) {
  const { members, options, outage, until, stayClosed = Infinity, evictions = [] } = scenario;
  const { sickness = ALWAYS, hang, keys, redisFaults = [] } = scenario;
  const withinQuota = quotaOf(scenario.quota);
  await admin?.flushall();
  const redis = admin && virtualRedis(admin);
  const random = seeded(scenario.seed);
  const mocked = vi.spyOn(Math, 'random').mockImplementation(seeded(scenario.seed + 1));
  const clock = install({
    now: START,
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
    // An earlier test's Redis client may still be closing.
    shouldClearNativeTimers: true,
  });
  const now = () => clock.now - START;
  const due: (() => unknown)[] = [];
  const at = (time, step) => setTimeout(() => due.push(step), time - now());
  const seen = members.map(() => ({
    calls: [] as Call[],
    refused: 0,
    openings: 0,
    probes: [] as number[],
    sent: [] as number[],
    closedAt: 0,
  }));

  async function start(index) {
    const { every, latency, failsAfter = latency, sick, delay = 1, loss = 0 } = members[index];
    const {
      batch = 1,
      job = 1,
      noise = 0,
      startsAt = 1 + ((index * 7919) % every),
    } = members[index];
    const record = seen[index];
    // Each call draws its luck whether or not it is sent, so that it has the same in every play.
    const luck = seeded(scenario.seed + 2 + index);
    const wire = { delay, loses: () => random() < loss, cut: false };
    const store =
      redis &&
      new RedisCircuitStore({ client: redis.connect(wire), prefix: 'shop', instance: `i${index}` });
    const { module, registry } = await compile({
      store,
      circuits: { dep: { adaptive: false, timeout: false, ...options } },
    });
    const circuit = registry.get('dep');
    let openedAt = 0;
    registry.on('opened', ({ from }) => {
      if (from === 'closed') [openedAt, record.openings] = [now(), record.openings + 1];
      record.closedAt = Infinity;
    });
    registry.on('closed', () => (record.closedAt = now()));
    record.closedAt = 0;

    const shareIn = ({ from, to, share = 1 }) => (now() >= from && now() < to ? share : 0);
    async function work(target, draw) {
      record.sent.push(now());
      if (target.state !== 'closed') record.probes.push(now() - openedAt);
      if (hang && shareIn(hang)) await sleep(hang.to - now());
      if (draw < Math.max(noise, shareIn(outage), sick ? shareIn(sickness) : 0)) {
        await sleep(failsAfter);
        throw boom;
      }
      if (withinQuota(now())) return sleep(latency);
      await sleep(2);
      throw tooManyRequests;
    }
    async function runJob(key, draws) {
      const target = circuit.forKey(key);
      for (const draw of draws) {
        const call: Call = { at: now(), key };
        record.calls.push(call);
        const error = await outcomeOf(target.execute(() => work(target, draw)));
        call.result = error ? (error.code?.startsWith('CIRCUIT') ? 'refused' : 'failed') : 'served';
        if (error?.code === 'CIRCUIT_OPEN') record.refused++;
      }
    }
    function send(round) {
      if (wire.cut) return;
      setTimeout(send, every, round + 1);
      const key = keys?.[round % keys.length];
      for (let i = 0; i < batch; i++) void runJob(key, Array.from({ length: job }, luck));
    }
    // The calls do not wait for the boot, so that they come at the same times with a store and without.
    void module.init();
    setTimeout(send, startsAt, 0);

    return async function meet(what) {
      wire.cut = what !== 'shuts down';
      void module.close().then(() => (wire.cut = true));
      if (what === 'restarts') await start(index);
    };
  }

  try {
    for (const [index, { fate }] of members.entries()) {
      const meet = await start(index);
      if (fate) at(fate.at, () => meet(fate.what));
    }
    if (admin) for (const { key, at: time } of evictions) at(time, () => admin.del(keyOf(key)));
    const faults = {
      stalls: () => redis.stall(4500),
      'is flushed': () => admin.flushall(),
      'steps back': () => redis.stepClock(-20_000),
    };
    if (admin) for (const { what, at: time } of redisFaults) at(time, faults[what]);
    const healthy = seen.filter((_, index) => !members[index].sick && !members[index].fate);
    const recoveredAt = () => Math.max(outage.to, ...healthy.map(({ closedAt }) => closedAt));
    at(until, () => {});
    while (now() < Math.min(until, recoveredAt() + stayClosed)) {
      await clock.nextAsync();
      await redis?.idle();
      for (const step of due.splice(0)) await step();
    }
  } finally {
    clock.uninstall();
    mocked.mockRestore();
  }
  return seen;
}

/**
 * An instance's time to close with no store, had the outage ended just after a probe was sent. So
 * no luck with that moment counts. Where probes go several at a time, it is after the last of them.
 */
export function timeAlone({ sent, closedAt }, { outage, options }: Scenario) {
  const { halfOpenMaxCalls = 1 } = options as any;
  const good = sent.findIndex((at) => at >= outage.to);
  const gaps = Array.from(
    { length: halfOpenMaxCalls },
    (_, i) => sent[good - i] - sent[good - i - 1],
  );
  return Math.max(...gaps) + closedAt - sent[good];
}
