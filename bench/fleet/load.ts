// Four processes with 10,000 open keys each, and then a newcomer on a slow link.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createConnection, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { boot } from '../app.js';
import { percentile, sum, table, whole } from '../report.js';
import type { Measured, Step } from './load-instance.js';
import { connect, startRedis } from './redis.js';

const SIZE = 4;
const SECONDS = 65;
const LINK_BYTES_PER_MS = 1000;
const redis = await startRedis();

const answerOf = async (child: ChildProcess): Promise<Measured> =>
  (await once(child, 'message'))[0] as Measured;

const take = (step: Step, children: ChildProcess[]): Promise<Measured[]> =>
  Promise.all(children.map((child) => (child.send(step), answerOf(child))));

/** Returns its port. All its connections share the bandwidth from Redis. */
async function slowLink(): Promise<number> {
  let freeAt = 0;
  const server = createServer({ noDelay: true }, (near) => {
    const far = near.pipe(createConnection({ port: redis.port, host: '127.0.0.1', noDelay: true }));
    let delivered = Promise.resolve();
    far.on('data', (data: Buffer) => {
      freeAt = Math.max(freeAt, performance.now()) + data.length / LINK_BYTES_PER_MS;
      const arrived = sleep(freeAt - performance.now());
      delivered = delivered.then(() => arrived).then(() => void near.write(data));
    });
    for (const socket of [near, far]) socket.on('error', () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** The time from the start of its boot until it obeys a kill switch that was set before. */
async function newcomer(prefix: string): Promise<string> {
  const client = connect(await slowLink());
  const startedAt = performance.now();
  const app = await boot({
    store: new RedisCircuitStore({ client, prefix }),
    circuits: { dep: {} },
  });
  const circuit = app.get(CircuitBreakerRegistry).get('dep').forKey('tenant-0');
  while (!circuit.snapshot().override && performance.now() < startedAt + 30_000) await sleep(5);
  const result = circuit.snapshot().override
    ? `${whole(performance.now() - startedAt)} ms`
    : 'never';
  await app.close();
  client.disconnect();
  return result;
}

async function measure(rate: number, prefix: string): Promise<string[]> {
  const script = new URL('load-instance.js', import.meta.url);
  const args = [`${redis.port}`, `${rate / SIZE}`, prefix];
  const children = Array.from({ length: SIZE }, () => fork(script, args));
  await Promise.all(children.map(answerOf));
  await take('open', children);
  await sleep(10_000);
  await take('start', children);
  const before = await redis.counters();
  await sleep(SECONDS * 1000);
  const bytes = (await redis.counters()).bytes - before.bytes;
  const measured = await take('report', children);
  await take('kill', children.slice(0, 1));
  const obeyedIn = prefix && (await newcomer(prefix));
  for (const child of children) child.disconnect();
  const pings = measured.flatMap((one) => one.pings);
  return [
    `${rate} calls a second, ${prefix ? 'with a store' : 'no store'}`,
    whole(Math.min(...measured.map(({ openKeys }) => openKeys))),
    `${(bytes / SECONDS / SIZE / 1000).toFixed(1)} KB/s`,
    `${percentile(pings, 0.99).toFixed(1)} ms`,
    `${sum(measured.map(({ storeDowns }) => storeDowns))}`,
    obeyedIn,
  ];
}

table(`${SIZE} instances, for ${SECONDS} s`, [
  ['', 'Open keys', 'Traffic of each', 'p99 of PING', 'Store down', 'A newcomer obeys in'],
  await measure(100, ''),
  await measure(100, 'slow'),
  await measure(400, 'fast'),
]);
process.exit();
