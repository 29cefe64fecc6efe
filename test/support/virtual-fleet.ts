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
  /** The time between its calls. */
  every: number;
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
  options?: object;
  outage: { from: number; to: number };
  /** It ends sooner, once the healthy have been closed for `stayClosed`. */
  until: number;
  stayClosed?: number;
  evictions?: { key: string; at: number }[];
}

const START = Date.UTC(2030, 0);

/** Plays a scenario, with a store if there is a Redis. A probe is noted by its time since the opening. */
export async function play(scenario: Scenario, admin?) {
  const { members, options, outage, until, stayClosed = Infinity, evictions = [] } = scenario;
  await admin?.flushall();
  const redis = admin && virtualRedis(admin);
  const random = seeded(scenario.seed);
  const mocked = vi.spyOn(Math, 'random').mockImplementation(seeded(scenario.seed + 1));
  const clock = install({
    now: START,
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
  });
  const now = () => clock.now - START;
  const due: (() => unknown)[] = [];
  const at = (time, step) => setTimeout(() => due.push(step), time - now());
  const seen = members.map(() => ({
    refused: 0,
    probes: [] as number[],
    sent: [] as number[],
    closedAt: 0,
  }));

  async function start(index) {
    const { every, latency, failsAfter = latency, sick, delay = 1, loss = 0 } = members[index];
    const record = seen[index];
    const wire = { delay, loses: () => random() < loss, cut: false };
    const store =
      redis &&
      new RedisCircuitStore({ client: redis.connect(wire), prefix: 'shop', instance: `i${index}` });
    const { module, registry } = await compile({
      store,
      circuits: { dep: { timeout: false, ...options } },
    });
    const circuit = registry.get('dep');
    let openedAt = 0;
    registry.on('opened', ({ from }) => {
      if (from === 'closed') openedAt = now();
      record.closedAt = Infinity;
    });
    registry.on('closed', () => (record.closedAt = now()));
    record.closedAt = 0;

    async function work() {
      record.sent.push(now());
      if (circuit.state !== 'closed') record.probes.push(now() - openedAt);
      if (!sick && (now() < outage.from || now() >= outage.to)) return sleep(latency);
      await sleep(failsAfter);
      throw boom;
    }
    async function call() {
      if (wire.cut) return;
      setTimeout(call, every);
      if ((await outcomeOf(circuit.execute(work)))?.code === 'CIRCUIT_OPEN') record.refused++;
    }
    void module.init().then(() => setTimeout(call, 1 + ((index * 7919) % every)));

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
