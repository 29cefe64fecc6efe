// What the timeline and the history hold, and what the page costs, at 1,000 circuits.
import { install } from '@sinonjs/fake-timers';
import type { DynamicModule, INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { median, table, whole } from '../report.js';
import { measurePage } from './page.js';

const CIRCUITS = 1000;
const STEP = 5000;
const STEPS = 720;

const names = Array.from({ length: CIRCUITS }, (_, i) => `dependency-${i}`);

function memory(): number {
  for (let round = 0; round < 3; round++) gc!();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** An app that has run for an hour, in which `busy` circuits were called in every step. */
async function afterAnHour(busy: number): Promise<{ app: INestApplication; row: string[] }> {
  const now = Date.now() - STEPS * STEP;
  const clock = install({ now, toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  const root: DynamicModule = {
    module: class Root {},
    imports: [
      CircuitBreakerModule.forRoot({
        circuits: Object.fromEntries(names.map((name) => [name, {}])),
      }),
      CircuitBreakerAdminModule.register({ path: 'admin', unsafeWithoutGuards: true }),
    ],
  };
  const app = await (await NestFactory.create(root, { logger: ['error'] })).init();
  const circuits = names.slice(0, busy).map((name) => app.get(CircuitBreakerRegistry).get(name));
  const callAll = (): Promise<unknown> => Promise.all(circuits.map((one) => one.execute(() => 1)));
  await callAll();
  const before = memory();
  const samples: number[] = [];
  for (let step = 0; step < STEPS; step++) {
    await callAll();
    const start = performance.now();
    clock.tick(STEP);
    samples.push(performance.now() - start);
  }
  const held = memory() - before;
  clock.uninstall();
  return { app, row: [whole(busy), (held / 2 ** 20).toFixed(1), median(samples).toFixed(2)] };
}

/** Gives it all the incidents and actions that it keeps. Returns the bytes that they take. */
function fillHistory(app: INestApplication): number {
  const before = memory();
  names.forEach((name, i) => {
    const circuit = app.get(CircuitBreakerRegistry).get(name);
    circuit.trip(`ticket ${i}`);
    circuit.reset();
  });
  return memory() - before;
}

/** It includes the client's share, which runs in this process. */
async function cpuMs(url: string, search: string): Promise<string> {
  const costs: number[] = [];
  for (let round = 0; round < 30; round++) {
    const before = process.cpuUsage();
    await (await fetch(`${url}/history?rows=true&limit=20&search=${search}`)).json();
    const { user, system } = process.cpuUsage(before);
    costs.push((user + system) / 1000);
  }
  return median(costs).toFixed(1);
}

const rows = [['Busy circuits of 1,000', 'MiB after an hour', 'ms for a sample']];
const apps: INestApplication[] = [];
for (const busy of [0, 100, CIRCUITS]) {
  const { app, row } = await afterAnHour(busy);
  apps.push(app);
  rows.push(row);
}
table('The timeline', rows);

const busiest = apps.at(-1)!;
await busiest.listen(0, '127.0.0.1');
const url = `${await busiest.getUrl()}/admin`;
table('A full history', [
  ['MiB', 'CPU ms for a page', 'CPU ms for a search'],
  [
    (fillHistory(busiest) / 2 ** 20).toFixed(2),
    await cpuMs(url, ''),
    await cpuMs(url, 'ticket 499'),
  ],
]);
table('The page, with 1,000 busy circuits and a full history', [
  ['View', 'ms to a drawn chart', 'KB a second', 'Server CPU, ms a second', 'Browser, ms a second'],
  ['All circuits', ...(await measurePage(url))],
  ['One circuit, an hour', ...(await measurePage(`${url}#circuit=${names[0]}&minutes=60`))],
]);
for (const app of apps) await app.close();
