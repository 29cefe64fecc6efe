// Twenty apps, each with its own connections, share one process, so that one clock times them all.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Circuit, CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { boot } from '../app.js';
import { median, percentile, table, target, whole } from '../report.js';
import { inRounds, measureApart } from '../rounds.js';
import { connect, type Counters, startRedis } from './redis.js';

const SIZE = 20;
const redis = await startRedis();
const rows = [['', 'Measured', 'Target']];
let fleets = 0;

type Fleet = CircuitBreakerRegistry[];

async function withFleet<T>(
  { circuits = 1, shared = true, openDuration = '1h', syncInterval = '3s' },
  use: (fleet: Fleet) => Promise<T>,
): Promise<T> {
  const prefix = `fleet-${fleets++}`;
  const names = Array.from({ length: circuits }, (_, i) => [`c${i}`, {}] as const);
  const clients = Array.from({ length: SIZE }, () => connect(redis.port));
  const apps = [];
  for (const client of clients) {
    const store = shared ? new RedisCircuitStore({ client, prefix, syncInterval }) : undefined;
    const defaults = { failureThreshold: 1, openDuration };
    apps.push(await boot({ store, defaults, circuits: Object.fromEntries(names) }));
  }
  await sleep(200);
  const result = await use(apps.map((app) => app.get(CircuitBreakerRegistry)));
  for (const app of apps) await app.close();
  for (const client of clients) client.disconnect();
  return result;
}

const first = (registry: CircuitBreakerRegistry): Circuit => registry.get('c0');
const succeed = (circuit: Circuit): Promise<unknown> => circuit.execute(() => 0).catch(() => {});
const fail = (circuit: Circuit): Promise<unknown> =>
  circuit.execute(() => Promise.reject(new Error('down'))).catch(() => {});

async function spent(during: () => Promise<unknown>): Promise<Counters> {
  const before = await redis.counters();
  await during();
  const after = await redis.counters();
  const change = Object.entries(after).map(([key, n]) => [key, n - before[key as keyof Counters]]);
  return Object.fromEntries(change) as Counters;
}

/** The calls fit between two heartbeats, so that every command would be theirs. */
async function commandsPerCall(fleet: Fleet): Promise<void> {
  const calls = async (): Promise<void> => {
    for (let i = 0; i < 1000; i++) for (const registry of fleet) await succeed(first(registry));
    await sleep(100);
  };
  const closed = await spent(calls);
  first(fleet[0]!).trip();
  await sleep(200);
  const open = await spent(calls);
  const met = closed.commands + open.commands === 0;
  rows.push([
    'Commands for 20,000 calls, closed and open',
    `${closed.commands} and ${open.commands}`,
    target(met, '0'),
  ]);
}

async function idleRate(fleet: Fleet): Promise<void> {
  const seconds = 60;
  const { commands, scripts, bytes, cpuMs } = await spent(() => sleep(seconds * 1000));
  const each = (total: number): number => total / seconds / SIZE;
  rows.push([
    `A second of an idle instance with ${whole(fleet[0]!.list().length)} circuits`,
    `${each(commands).toFixed(2)} commands, from ${each(scripts).toFixed(2)} requests; ` +
      `${whole(each(bytes))} B; ${whole(each(cpuMs) * 1000)} µs in Redis`,
    target(each(commands) <= 2, '2 commands'),
  ]);
}

async function spread(
  fleet: Fleet,
  cause: string,
  open: (circuits: Circuit[]) => unknown,
): Promise<void> {
  const times: number[] = [];
  for (let i = 0; i < 200; i++) {
    const circuits = fleet.map((registry) => registry.get(`c${i}`));
    const everywhere = fleet.map(
      (registry) =>
        new Promise<void>((resolve) => {
          const stop: () => void = registry.on('opened', () => (stop(), resolve()));
        }),
    );
    const startedAt = performance.now();
    await Promise.all([...everywhere, open(circuits)]);
    times.push(performance.now() - startedAt);
    // Faster openings would spend the voters' allowance of votes, and wait for the next heartbeat.
    await sleep(100);
  }
  const p99 = percentile(times, 0.99);
  const figures = `${p99.toFixed(1)} ms (median ${median(times).toFixed(1)})`;
  rows.push([
    `From ${cause} to the last instance, p99 of 200`,
    figures,
    target(p99 < 100, '100 ms'),
  ]);
}

async function probesSent(fleet: Fleet): Promise<number> {
  await Promise.all(fleet.map(first).map(fail));
  const endsAt = performance.now() + 30_000;
  while (performance.now() < endsAt) await Promise.all([...fleet.map(first).map(fail), sleep(10)]);
  return fleet.reduce(
    (probes, registry) => probes + first(registry).snapshot().totals.failures - 1,
    0,
  );
}

await withFleet({ syncInterval: '1m' }, commandsPerCall);
for (const circuits of [10, 1000]) await withFleet({ circuits }, idleRate);
await withFleet({ circuits: 200 }, (fleet) =>
  spread(fleet, 'a quorum', (circuits) => Promise.all(circuits.slice(0, 2).map(fail))),
);
await withFleet({ circuits: 200 }, (fleet) =>
  spread(fleet, 'a kill switch', ([circuit]) => circuit!.forceOpen()),
);

const alone = await withFleet({ openDuration: '1s', shared: false }, probesSent);
let together = 0;
const outage = await withFleet({ openDuration: '1s' }, (fleet) =>
  spent(async () => (together = await probesSent(fleet))),
);
rows.push([
  'Probes in 30 s with a 1 s wait, shared and independent',
  `${together} and ${alone}: ${(alone / together).toFixed(1)} times fewer`,
  target(alone / together >= 10, '10 times'),
]);
const perProbe = (total: number): string => (total / together / SIZE).toFixed(1);
rows.push([
  'Each of those probes, for each instance',
  `${perProbe(outage.commands)} commands, from ${perProbe(outage.scripts)} requests; ` +
    `${perProbe(outage.bytes)} B; ${perProbe(outage.cpuMs * 1000)} µs in Redis`,
  '',
]);

const script = new URL('one-case.js', import.meta.url);
const times = await inRounds(['no store', 'Redis up', 'Redis frozen'], 9, (name) =>
  measureApart(script, name, `${redis.port}`, `${redis.pid}`),
);
const [none, ...withStore] = [...times].map(([name, all]) => ({ name, time: median(all) }));
for (const { name, time } of withStore) {
  const ratio = time / none!.time;
  const figures = `${whole(time)} ns against ${whole(none!.time)}: ${ratio.toFixed(2)}`;
  rows.push([
    `A closed call with ${name}, against no store`,
    figures,
    target(ratio <= 1.05, '1.05'),
  ]);
}

table(`A fleet of ${SIZE}`, rows);
process.exit();
