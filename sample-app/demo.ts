// Drives the shop through its troubles, and fails unless each one goes as told.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { NestFactory } from '@nestjs/core';
import { CircuitBreakerRegistry, type CircuitsHealth } from 'nestjs-circuit-breaker';
import { AppModule } from './app.module.js';
import { authorization } from './operations/operator.guard.js';
import { Provider } from './stand-in/provider.js';
import { crowd } from './stand-in/traffic.js';

const provider = await new Provider().listen();
const config = { providerUrl: provider.url, operatorPassword: 'demo' };
const app = await NestFactory.create(AppModule.with(config), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
const url = await app.getUrl();
const startedAt = performance.now();

function tell(line: string): void {
  console.log(`${((performance.now() - startedAt) / 1000).toFixed(1).padStart(6)} s  ${line}`);
}

const chapter = (title: string): void => console.log(`\n${title}`);

async function send(request: string, status: number, times = 1): Promise<string> {
  const [method, path] = request.split(' ');
  const sentAt = performance.now();
  const headers = { authorization: authorization(config.operatorPassword) };
  const response = await fetch(url + path, { method, headers });
  const took = `${Math.round(performance.now() - sentAt)} ms`;
  const text = await response.text();
  const body = gistOf(path, text);
  const retryAfter = response.headers.get('retry-after');
  const answer = [response.status, retryAfter && `Retry-After: ${retryAfter}`, body];
  tell(`${request} (${took}) → ${answer.filter(Boolean).join('  ')}`);
  assert.equal(response.status, status, `${request} should answer ${status}`);
  return times > 1 ? send(request, status, times - 1) : body;
}

function gistOf(path: string | undefined, text: string): string {
  if (path === '/advice') return JSON.stringify(text.match(/(?<=^data: ).*/gm));
  if (path !== '/health') return text;
  const { details } = JSON.parse(text) as { details: { circuits: CircuitsHealth } };
  const { status, open, halfOpen } = details.circuits;
  return JSON.stringify({ status, open, halfOpen });
}

const count = (statuses: number[], status: number): number =>
  statuses.filter((each) => each === status).length;

/** Sends twice what the search engine can take, and gives the number served. */
async function overload(): Promise<number> {
  const [seconds, { perSecond }] = [5, provider.searchers];
  const statuses = await crowd(`${url}/search`, 2 * perSecond, seconds);
  const [served, refused, timedOut] = [200, 503, 504].map((status) => count(statuses, status));
  tell(
    `${statuses.length} searches in ${seconds} s → ${served} served, ${refused} refused, ` +
      `${timedOut} timed out. Still queued at the engine: ${provider.searchers.waiting}`,
  );
  return served!;
}

/** Sends 20 orders a second, and counts how they ended. */
async function orders(seconds: number): Promise<Record<'paid' | 'failed' | 'refused', number>> {
  const statuses = await crowd(`${url}/orders`, 20, seconds, 'POST');
  const [paid, failed, refused] = [
    count(statuses, 201),
    count(statuses, 502),
    count(statuses, 503),
  ];
  tell(`${statuses.length} orders → ${paid} paid, ${failed} failed, ${refused} refused at once`);
  return { paid, failed, refused };
}

async function ordersInAHang(): Promise<void> {
  const seconds = 10;
  provider.set('/payments', 'hanging');
  const sent = orders(seconds);
  await sleep(1000 * seconds);
  assert.notEqual(registry.get('payments').state, 'closed');
  tell(`The provider comes back, and answers the ${provider.hanging.size} charges that it holds.`);
  provider.set('/payments', 'healthy');
  const { failed, refused } = await sent;
  assert.ok(refused > 0, 'later orders should have been refused');
  assert.equal(failed, 0);
}

async function importBesideSearches(): Promise<void> {
  const [statuses, answer] = await Promise.all([
    crowd(`${url}/search`, 10, 6),
    sleep(1000).then(() => send('POST /catalog/import', 201)),
  ]);
  assert.match(answer, /"imported":200/);
  const served = statuses.filter((status) => status === 200).length;
  tell(`${statuses.length} searches meanwhile → ${served} served`);
  assert.ok(served >= 0.8 * statuses.length, 'the import should have left room for searches');
}

const registry = app.get(CircuitBreakerRegistry);
for (const type of ['opened', 'closed', 'limited'] as const) {
  registry.on(type, (event) => {
    const { circuit, key, reason } = event;
    // Each failed probe opens a circuit again, which is no news.
    if (event.type === 'opened' && event.from !== 'closed') return;
    tell(`★ ${circuit}${key ? `/${key}` : ''} ${type}: ${reason}`);
  });
}

try {
  chapter('All is well.');
  await send('POST /orders', 201);
  assert.match(await send('GET /health', 200), /"up"/);

  chapter('The payment provider fails. The circuit opens, and only probes still reach it.');
  provider.set('/payments', 'failing');
  const outage = await orders(3);
  assert.ok(outage.refused > outage.failed, 'most orders should have been refused');

  chapter('It recovers, and the probes close the circuit.');
  provider.set('/payments', 'healthy');
  await orders(2);
  assert.match(await send('GET /health', 200), /"up"/);

  chapter('It hangs. Once orders pile up, new ones are refused. No charge is cut off.');
  await ordersInAHang();
  await send('POST /orders', 201);

  chapter('Recommendations hang. A timeout cuts each attempt off, and a fallback answers.');
  provider.set('/recommendations', 'hanging');
  assert.match(await send('GET /recommendations', 200), /bestselling/);
  await sleep(200);
  assert.equal(provider.hanging.size, 0, 'the timeouts should have closed their sockets');

  chapter("One seller's warehouse fails, and the others are served.");
  provider.set('/stock/acme', 'failing');
  await send('GET /sellers/acme/stock', 502, 3);
  await send('GET /sellers/acme/stock', 503);
  await send('GET /sellers/globex/stock', 200);

  chapter('The carrier fails. Its fetch tries again before it gives up.');
  await send('GET /shipping', 200);
  provider.set('/shipping', 'failing');
  await send('GET /shipping', 502);

  chapter('Advice is streamed. A stall part-way is cut off, and a failure before it falls back.');
  assert.match(await send('GET /advice', 200), /first/);
  provider.set('/advice', 'hanging');
  assert.match(await send('GET /advice', 200), /Warm.*TIMEOUT/);
  provider.set('/advice', 'failing');
  assert.match(await send('GET /advice', 200), /away/);

  chapter('An operator stops payments by hand. The instance stays ready, so they can undo it.');
  await send('PUT /maintenance', 204);
  await send('POST /orders', 503);
  await send('GET /health', 200);
  await send('DELETE /maintenance', 204);
  await send('POST /orders', 201);

  chapter('A catalogue import sends the search engine all its products at once. Searches go on.');
  await importBesideSearches();
  registry.get('search').reset();

  chapter('Search gets twice what it can take. Its circuit finds out how much that is.');
  await crowd(`${url}/search`, 20, 1);
  const served = await overload();

  chapter('The same with a timeout alone. The engine works on searches that nobody waits for.');
  registry.get('search').forceClosed('to compare');
  assert.ok((await overload()) < served, 'the circuit should have served more');
} finally {
  await app.close();
  await provider.close();
}
