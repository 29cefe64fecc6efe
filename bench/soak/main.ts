import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { NestFactory } from '@nestjs/core';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { AppModule } from '../../sample-app/app.module.js';
import { type Mode, Provider } from '../../sample-app/stand-in/provider.js';
import { startRedis } from '../fleet/redis.js';
import { median, percentile, sum, table, whole } from '../report.js';
import { type Round, startJobs } from './jobs.js';
import type { Visit } from './load.js';

const SHORT = process.argv.includes('--short');
const CYCLES = SHORT ? 2 : 8;
const PHASE_SECONDS = 5;
const HANG_SECONDS = SHORT ? 2 : 20;
const MAX_GROWTH = 2 ** 21;

const handles = (): string[] =>
  process.getActiveResourcesInfo().filter((kind) => /Timeout|TCP/.test(kind));

const redis = await startRedis();
// The connection with which it was started stays open.
const handlesBefore = handles();
const jobs = await startJobs(redis.port);
const provider = await new Provider().listen();
const config = { providerUrl: provider.url, operatorPassword: 'soak' };
const app = await NestFactory.create(AppModule.with(config), { logger: ['error'] });
const server = (await app.listen(0, '127.0.0.1')) as Server;
// Closing an idle socket just as a customer reuses it would count as an unanswered request.
server.keepAliveTimeout = 0;
const url = await app.getUrl();
const registry = app.get(CircuitBreakerRegistry);
const payments = registry.get('payments');
payments.configure({ timeout: '1s', bulkhead: { maxConcurrent: 50 } });
registry.get('stock').configure({ adaptive: true });
// Paced, its calls would have no room for a hedge in a hang.
registry
  .get('shipping')
  .configure({ adaptive: false, rateLimit: { limit: 45, per: '1s' }, maxWait: '500ms' });
registry.get('advice').configure({ bulkhead: { maxConcurrent: 30 }, maxWait: '500ms' });
const heard = new Set<string>();
registry.events$.subscribe(({ type }) => heard.add(type));
let answered = 0;

function setProvider(mode: Mode): void {
  const paths = ['/payments', '/recommendations', '/search', '/shipping', '/advice'];
  for (const path of paths) provider.set(path, mode);
  jobs.setProvider(mode);
}

/** The provider is in each mode for an equal share of the load, and healthy after it. */
async function load(modes: Mode[], secondsEach: number): Promise<Visit[]> {
  const child = fork(new URL('load.js', import.meta.url), [url, `${modes.length * secondsEach}`]);
  const result = new Promise<Visit[]>((resolve) =>
    child.on('message', (message) => Array.isArray(message) && resolve(message as Visit[])),
  );
  const exited = once(child, 'exit');
  await once(child, 'message');
  for (const mode of modes) {
    setProvider(mode);
    await sleep(secondsEach * 1000);
  }
  setProvider('healthy');
  const [visits] = await Promise.all([result, exited]);
  const expected = [200, 201, 502, 503, 504];
  const unanswered = visits.filter(({ status }) => !expected.includes(status));
  assert.deepEqual(unanswered, [], 'every request is answered');
  answered += visits.length;
  return visits;
}

const heaps: number[] = [];
const rounds: Round[] = [];
for (let cycle = 0; cycle < CYCLES; cycle++) {
  const modes: Mode[] = ['failing', 'healthy', 'hanging', 'healthy'];
  const [round] = await Promise.all([jobs.round(), load(modes, PHASE_SECONDS)]);
  rounds.push(round);
  assert.equal(payments.state, 'closed', 'the circuit recovers');
  // Twice, since what the first one finalizes goes in the second.
  for (let i = 0; i < 2; i++) await sleep(200).then(() => globalThis.gc!());
  heaps.push(process.memoryUsage().heapUsed);
}

for (const type of ['wait', 'hedge', 'limited'])
  assert.ok(heard.has(type), `there was a ${type} event`);

const latencies = [
  [`Orders during a ${HANG_SECONDS} s hang`, 'p50', 'p90', 'p99', 'Most hanging at the provider'],
];
for (const [name, prepare] of Object.entries({
  'with the breaker': () => {},
  'with its timeout alone': () => (payments.forceClosed(), payments.configure({ bulkhead: false })),
  'with neither': () => payments.configure({ timeout: false }),
})) {
  prepare();
  let most = 0;
  const count = (): number =>
    [...provider.hanging.values()].filter((path) => path === '/payments').length;
  const watch = setInterval(() => (most = Math.max(most, count())), 50);
  const orders = (await load(['hanging'], HANG_SECONDS)).filter(({ path }) => path === '/orders');
  clearInterval(watch);
  const times = orders.map(({ ms }) => ms);
  const figures = [median(times), percentile(times, 0.9), percentile(times, 0.99)];
  latencies.push([name, ...figures.map((ms) => `${whole(ms)} ms`), whole(most)]);
}

assert.equal(provider.hanging.size, 0, 'no request is left at the provider');
await app.close();
await provider.close();
await jobs.close();
await sleep(500);
await new Promise((resolve) => setImmediate(resolve));

table('Latency', latencies);
console.log(`\nRequests, all answered: ${whole(answered)}`);
const total = (field: 'items' | 'attempts'): string => whole(sum(rounds.map((one) => one[field])));
console.log(`Items of jobs, none lost: ${total('items')}, in ${total('attempts')} attempts`);
const fullest = Math.max(...rounds.flatMap((round) => round.fullest));
console.log(`Fullest span of the shared quota: ${(100 * fullest).toFixed(1)}%`);
console.log(
  `Heap after each cycle, in MB: ${heaps.map((n) => (n / 2 ** 20).toFixed(1)).join(', ')}`,
);
console.log(`Sockets and timers left: ${handles().length - handlesBefore.length}`);
assert.ok(fullest <= 1, 'the shared quota holds');
assert.ok(heaps.at(-1)! - heaps[CYCLES / 2 - 1]! < MAX_GROWTH, 'the heap is flat once it is warm');
assert.deepEqual(handles(), handlesBefore);
process.exit();
