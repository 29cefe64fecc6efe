import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import axios from 'axios';
import { protectAxios, protectFetch } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import { outcomeOf } from '../support/calls.js';
import { freePort, upstream } from '../support/upstream.js';
import { circuitWith, host } from './support.js';

function viaFetch(circuit, options?) {
  const send = protectFetch(circuit, options);
  return (url, init = {}): any => send(url, { duplex: 'half', ...init });
}

const viaAxios = (adapter) => (circuit, options?) => {
  const http = axios.create({ adapter, proxy: false, responseType: 'stream' });
  protectAxios(http, circuit, options);
  return (url, { body, ...init }: any = {}) => http({ url, data: body, ...init });
};

const retry = { delay: 1 };

describe.each([
  ['protectFetch', viaFetch],
  ['protectAxios', viaAxios('http')],
  ["protectAxios, with axios's fetch adapter", viaAxios('fetch')],
])('%s', (_, protect) => {
  test('opens for the host that fails, and serves the others', async () => {
    const { circuit } = await circuitWith({ failureThreshold: 2 });
    const [send, sick, well] = [protect(circuit), await host(), await host()];
    for (const path of ['404', '404', '500', '503']) {
      expect((await outcomeOf(send(`${sick.url}/${path}`))).status).toBe(+path);
    }
    await expect(send(`${sick.url}/200`)).rejects.toMatchObject({
      code: 'CIRCUIT_OPEN',
      key: sick.url,
    });
    expect(sick.seen.requests).toBe(4);
    expect((await send(`${well.url}/200`, { signal: null })).status).toBe(200);
  });

  test('lets `key` pick the circuit', async () => {
    const { circuit } = await circuitWith();
    const send = protect(circuit, { key: (url) => url.searchParams.get('tenant') });
    const { url } = await host();
    await send(`${url}/200?tenant=acme`);
    circuit.forKey('acme').trip();
    await expect(send(`${url}/200?tenant=acme`)).rejects.toMatchObject({ key: 'acme' });
    expect((await send(`${url}/200`)).status).toBe(200);
  });

  test.each([
    ['a GET', {}, 3],
    ['a PUT', { method: 'put', body: 'text' }, 3],
    ['a DELETE', { method: 'DELETE' }, 3],
    ['a POST', { method: 'POST', body: 'text' }, 1],
    ['a PATCH', { method: 'PATCH', body: 'text' }, 1],
    ['a POST with a key', { method: 'POST', body: 'text', headers: { 'Idempotency-Key': 'k' } }, 3],
    ['a POST with an empty key', { method: 'POST', headers: { 'Idempotency-Key': '' } }, 1],
    ['a PUT of bytes', { method: 'PUT', body: Buffer.from('text') }, 3],
    ['a PUT of a Blob', { method: 'PUT', body: new Blob(['text']) }, 3],
    ['a PUT of a stream', { method: 'PUT', body: Readable.from([Buffer.from('text')]) }, 1],
  ])('sends %s that fails as often as is safe', async (_, init: any, times) => {
    const { circuit } = await circuitWith({ retry });
    const { url, received } = await host();
    await outcomeOf(protect(circuit)(`${url}/503`, init));
    expect(received.map(({ body }) => body)).toEqual(Array(times).fill(init.body ? 'text' : ''));
  });

  test('frees the responses that a retry drops, and hands over the last', async () => {
    const { circuit } = await circuitWith();
    const { url, seen } = await host();
    const last = await outcomeOf(protect(circuit, { retry })(`${url}/503/endless`));
    expect(last.status).toBe(503);
    await expect.poll(() => seen).toEqual({ requests: 3, cutOff: 2 });
  });

  test('hedges a GET and cuts off the loser, but never hedges a POST', async () => {
    const { circuit } = await circuitWith();
    const send = protect(circuit, { hedge: { delay: 20 } });
    const held: any[] = [];
    const { url, seen } = await upstream(({ method }, response) => {
      if (method === 'POST') setTimeout(() => response.end(), 100);
      else if (held.push(response) === 2) response.end();
    });
    expect((await send(url)).status).toBe(200);
    await send(url, { method: 'POST' });
    await expect.poll(() => seen).toEqual({ requests: 3, cutOff: 1 });
  });

  test('with maxWait, sends a POST once its host may be probed', async () => {
    const { circuit } = await circuitWith({ openDuration: 100 });
    const { url, received } = await host();
    circuit.forKey(url).trip();
    await protect(circuit, { maxWait: '10s' })(`${url}/200`, { method: 'POST', body: 'text' });
    expect(received).toMatchObject([{ body: 'text' }]);
  });

  test('closes the socket at a timeout', async () => {
    const { circuit } = await circuitWith();
    const { url, seen } = await host();
    const send = protect(circuit, { timeout: '500ms' });
    await expect(send(`${url}/hang`)).rejects.toMatchObject({ code: 'TIMEOUT' });
    await expect.poll(() => seen).toEqual({ requests: 1, cutOff: 1 });
  });

  test.each([
    ['DELETE', 404],
    ['PUT', 412],
  ])(
    'answers a hedged %s with its 204, though the hedge gets a %i first',
    async (method, status) => {
      const { circuit } = await circuitWith();
      const held: any[] = [];
      const { url } = await upstream((_, response) => {
        if (held.push(response) === 2) response.writeHead(status).end();
      });
      const call = protect(circuit, { hedge: { delay: 200 } })(url, { method });
      await expect.poll(() => circuit.forKey(url).snapshot().totals.successes).toBe(1);
      held[0].writeHead(204).end();
      expect((await call).status).toBe(204);
    },
  );

  test('with a timeout of its own, lets an enclosing timeout close a body that stalls', async () => {
    const { circuit, registry } = await circuitWith();
    const { url, seen } = await host();
    const send = protect(circuit, { timeout: '20s' });
    const outer = registry.getOrCreate('outer', { bulkhead: { maxConcurrent: 1 } });
    const call = outcomeOf(
      outer.execute(
        async () => {
          const response = await send(`${url}/200/endless`);
          return text(response.body ?? response.data);
        },
        { timeout: '1s' },
      ),
    );
    expect(await call).toMatchObject({ code: 'TIMEOUT', circuit: 'outer' });
    await expect.poll(() => seen.cutOff).toBe(1);
    await expect.poll(() => outer.snapshot().bulkhead!.active).toBe(0);
  });

  test("obeys the caller's signal, and neither counts nor retries it", async () => {
    const { circuit } = await circuitWith({ retry });
    const { url, seen } = await host();
    const caller = new AbortController();
    const call = outcomeOf(protect(circuit)(`${url}/hang`, { signal: caller.signal }));
    await expect.poll(() => seen.requests).toBe(1);
    caller.abort();
    expect((await call).name).toMatch(/^(AbortError|CanceledError)$/);
    await expect.poll(() => seen).toEqual({ requests: 1, cutOff: 1 });
    expect(circuit.forKey(url).snapshot().totals).toMatchObject({ ignored: 1, failures: 0 });
  });

  test("obeys the caller's signal while the body is read", async () => {
    const { circuit } = await circuitWith();
    const { url, seen } = await host();
    const caller = new AbortController();
    const response = await protect(circuit)(`${url}/200/endless`, { signal: caller.signal });
    response.data?.on?.('error', () => {});
    caller.abort();
    await expect.poll(() => seen).toEqual({ requests: 1, cutOff: 1 });
  });

  test("keeps a URL's credentials, path and query to itself", async () => {
    const { circuit, registry, logs, events } = await circuitWith({ failureThreshold: 2, retry });
    const send = protect(circuit);
    for (const port of [(await host()).port, await freePort()]) {
      for (const user of ['user:secret@', '']) {
        await outcomeOf(send(`http://${user}127.0.0.1:${port}/503/secret?token=secret#secret`));
      }
      expect(circuit.forKey(`http://127.0.0.1:${port}`).state).toBe('open');
    }
    const told = JSON.stringify([logs, events, await registry.history(), circuit.snapshot()]);
    expect(told).toContain('127.0.0.1');
    expect(told).not.toContain('secret');
  });

  test('refuses bad options at once', async () => {
    const { circuit } = await circuitWith();
    expect(() => protect('http')).toThrow(/protect\w+: circuit is 'http', but must be a circuit/);
    expect(() => protect(circuit, { timeout: 'soon' })).toThrow(/protect\w+: timeout is 'soon'/);
    expect(() => protect(circuit, { key: 'host' })).toThrow(/key is 'host'/);
    expect(() => protect(circuit, { retries: 2 })).toThrow(/known options are .*key, timeout/);
  });
});
