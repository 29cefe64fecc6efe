import Anthropic from '@anthropic-ai/sdk';
import { protectFetch } from 'nestjs-circuit-breaker';
import OpenAI from 'openai';
import Stripe from 'stripe';
import * as undici from 'undici';
import { expect, onTestFinished, test, vi } from 'vitest';
import { outcomeOf } from '../support/calls.js';
import { upstream } from '../support/upstream.js';
import { circuitWith, host } from './support.js';

const retry = { delay: 1 };

test('a Request gives its method, headers, body and signal', async () => {
  const { circuit } = await circuitWith({ retry, failureThreshold: 100 });
  const [send, { url, received }] = [protectFetch(circuit), await host()];
  const sent = async (...args: [any, any?]) => {
    await send(...args);
    return received.splice(0).map(({ method, body }) => `${method} ${body}`.trim());
  };
  const request = (init = {}) => new Request(`${url}/503`, init);
  const keyed = { method: 'POST', headers: { 'idempotency-key': 'k' } };

  expect(await sent(request())).toEqual(['GET', 'GET', 'GET']);
  expect(await sent(request(keyed))).toEqual(['POST', 'POST', 'POST']);
  expect(await sent(request(keyed), { headers: {} })).toEqual(['POST']);
  expect(await sent(request({ method: 'PUT', body: 'a' }))).toEqual(['PUT a']);
  expect(await sent(`${url}/503`, request({ method: 'POST', body: 'a' }))).toEqual(['POST a']);

  const aborted = request({ signal: AbortSignal.abort() });
  await expect(send(aborted)).rejects.toMatchObject({ name: 'AbortError' });
  expect(await sent(aborted, { signal: null })).toHaveLength(3);
});

test("a redirect under redirect: 'error' is not retried", async () => {
  const { circuit } = await circuitWith({ retry });
  const { url, received } = await host();
  const call = protectFetch(circuit)(`${url}/302`, { redirect: 'error' });
  await expect(call).rejects.toThrow('fetch failed');
  expect([received.length, circuit.snapshot().totals.failures]).toEqual([1, 0]);
});

test('a retry goes to the URL as it was given', async () => {
  const { circuit } = await circuitWith({ retry });
  const { url, received } = await host();
  const page = new URL(`${url}/503?page=1`);
  const call = protectFetch(circuit)(page);
  page.search = '?page=2';
  await call;
  expect(received.map((request) => request.url)).toEqual(Array(3).fill('/503?page=1'));
});

test("a bad URL gets fetch's own error, and counts for nothing", async () => {
  const { circuit } = await circuitWith();
  await expect(protectFetch(circuit)('/relative')).rejects.toThrow('Failed to parse URL');
  expect(circuit.snapshot().totals).toMatchObject({ failures: 0, ignored: 1 });
});

test("it can replace the global fetch, or wrap undici's", async () => {
  const { circuit } = await circuitWith();
  const { url } = await host();
  const send: any = protectFetch(circuit, { fetch: undici.fetch as any });
  expect(await send(new undici.Request(`${url}/200`))).toBeInstanceOf(undici.Response);

  vi.stubGlobal('fetch', protectFetch(circuit));
  onTestFinished(() => void vi.unstubAllGlobals());
  expect((await fetch(`${url}/200`)).status).toBe(200);
  expect(circuit.forKey(url).snapshot().totals.successes).toBe(2);
});

const llm = { apiKey: 'dummy', maxRetries: 0 };

test.each([
  ['OpenAI', ({ url }, fetch) => new OpenAI({ ...llm, baseURL: url, fetch }).models.list()],
  ['Anthropic', ({ url }, fetch) => new Anthropic({ ...llm, baseURL: url, fetch }).models.list()],
  [
    'Stripe',
    ({ port }, fetch) =>
      new Stripe('sk_test_dummy', {
        host: '127.0.0.1',
        port,
        protocol: 'http',
        maxNetworkRetries: 0,
        httpClient: Stripe.createFetchHttpClient(fetch),
      }).customers.list(),
  ],
])("in %s's `fetch` option, a refusal is ignored by an outer circuit", async (_, call) => {
  const { circuit, registry } = await circuitWith({ failureThreshold: 2 });
  const server = await upstream((_, response) => response.writeHead(500).end('{"error":{}}'));
  const outer = registry.getOrCreate('outer');
  const send = protectFetch(circuit);
  for (let i = 0; i < 4; i++) await outcomeOf(outer.execute(() => call(server, send)));

  expect(server.seen.requests).toBe(2);
  expect(outer.snapshot().totals).toMatchObject({ failures: 2, ignored: 2 });
  expect(await outer.execute(() => call(server, send), { fallback: () => 'spare' })).toBe('spare');
});
