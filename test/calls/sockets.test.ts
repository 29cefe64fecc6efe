import { HttpModule, HttpService } from '@nestjs/axios';
import { Injectable } from '@nestjs/common';
import { CircuitBreaker, currentSignal } from 'nestjs-circuit-breaker';
import { firstValueFrom, Observable } from 'rxjs';
import { expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { deferred, outcomeOf, sleep } from '../support/calls.js';
import { freePort, upstream } from '../support/upstream.js';

@Injectable()
class Client {
  constructor(private readonly http: HttpService) {}

  @CircuitBreaker('dep')
  async fetch(url) {
    await sleep(1);
    return fetch(url, { signal: currentSignal() });
  }

  @CircuitBreaker('dep')
  stream(url): Observable<unknown> {
    return this.http.get(url);
  }

  @CircuitBreaker('dep')
  async axios(url) {
    return this.http.axiosRef.get(url, { signal: currentSignal() });
  }
}

async function clientWith(defaults) {
  const imports = [HttpModule.register({ proxy: false })];
  const { app, registry } = await boot({ defaults }, { imports, providers: [Client] });
  return { client: app.get(Client), circuit: registry.get('dep') };
}

test.each([
  ['fetch', (client, url) => client.fetch(url)],
  ['@nestjs/axios', (client, url) => firstValueFrom(client.stream(url))],
  ['axios with a signal', (client, url) => client.axios(url)],
])('a timeout closes the socket of %s', async (_, call) => {
  const { client } = await clientWith({ timeout: 500 });
  const { url, seen } = await upstream(() => {});
  expect((await outcomeOf(call(client, url))).code).toBe('TIMEOUT');
  await expect.poll(() => seen).toEqual({ requests: 1, cutOff: 1 });
});

test('a response returned under a timeout can be read after it', async () => {
  const { client } = await clientWith({ timeout: 500 });
  const rest = deferred();
  const { url } = await upstream(async (_, response) => {
    response.write('early ');
    response.end(await rest.promise);
  });
  const response = await client.fetch(url);
  rest.resolve(sleep(600, 'late'));
  expect(await response.text()).toBe('early late');
});

test('the responses that retry discards are released, and the last is not', async () => {
  const { client } = await clientWith({ retry: { delay: 1 } });
  const { url, seen } = await upstream((_, response) => response.writeHead(503).write('endless'));
  const last = await client.fetch(url);
  await expect.poll(() => seen).toEqual({ requests: 3, cutOff: 2 });
  expect(last.bodyUsed).toBe(false);
});

test('a response that arrives after its timeout is released', async () => {
  const { circuit } = await clientWith({ timeout: 1 });
  const { url, seen } = await upstream((_, response) => call.then(() => response.write('endless')));
  const call = outcomeOf(circuit.execute(() => fetch(url)));
  await expect.poll(() => seen, { timeout: 10_000 }).toEqual({ requests: 1, cutOff: 1 });
});

test('the last failure says why a fetch failed', async () => {
  const { registry } = await boot({ circuits: { dep: {} } });
  const url = `http://127.0.0.1:${await freePort()}`;
  await outcomeOf(registry.get('dep').execute(() => fetch(url)));
  expect(registry.get('dep').snapshot().lastFailure!.message).toBe('fetch failed (ECONNREFUSED)');
});
