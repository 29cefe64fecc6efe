import { HttpModule, HttpService } from '@nestjs/axios';
import { Controller, Get, Query } from '@nestjs/common';
import axios from 'axios';
import { CircuitBreakerRegistry, protectAxios } from 'nestjs-circuit-breaker';
import { firstValueFrom, map } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { serve } from '../support/app.js';
import { outcomeOf } from '../support/calls.js';
import { circuitWith, host } from './support.js';

@Controller()
class Relay {
  constructor(
    private readonly http: HttpService,
    registry: CircuitBreakerRegistry,
  ) {
    protectAxios(http.axiosRef, registry.getOrCreate('http'));
  }

  @Get() relay(@Query('url') url) {
    return this.http.get(url).pipe(map(({ data }) => data));
  }
}

async function relay() {
  const imports = [HttpModule.register({ proxy: false })];
  const served = await serve({}, { imports, controllers: [Relay] });
  return { ...served, http: served.app.get(HttpService), circuit: served.registry.get('http') };
}

test("a refusal through HttpService reaches the app's client as any other does", async () => {
  const [app, { url }] = [await relay(), await host()];
  const ask = () => fetch(`${app.url}?url=${url}/200`);
  expect(await (await ask()).json()).toEqual({ body: '' });

  app.circuit.forKey(url).trip();
  const refused = await ask();
  expect(refused.headers.has('retry-after')).toBe(true);
  expect(await refused.json()).toEqual({
    statusCode: 503,
    code: 'CIRCUIT_OPEN',
    message: 'A dependency is unavailable (CIRCUIT_OPEN)',
  });
});

test('unsubscribing from HttpService closes the socket, and counts for nothing', async () => {
  const [{ http, circuit }, { url, seen }] = [await relay(), await host()];
  const subscription = http.get(`${url}/hang`).subscribe();
  await expect.poll(() => seen.requests).toBe(1);
  subscription.unsubscribe();
  await expect.poll(() => seen.cutOff).toBe(1);
  expect(circuit.forKey(url).snapshot().totals).toMatchObject({ ignored: 1, failures: 0 });
  expect((await firstValueFrom(http.post(`${url}/201`, { a: 1 }))).data.body).toBe('{"a":1}');
});

async function instance(options = {}, defaults = {}) {
  const [{ circuit }, server] = [await circuitWith(options), await host()];
  const http = axios.create({ baseURL: server.url, proxy: false, ...defaults });
  return {
    ...server,
    http,
    circuit: circuit.forKey(server.url),
    protect: () => protectAxios(http, circuit),
  };
}

test('a request is sent and answered just as without it', async () => {
  const { http, protect, received } = await instance(
    {},
    {
      auth: { username: 'user', password: 'dummy' },
      params: { list: [1, 2] },
      headers: { 'x-kept': 'yes', 'x-dropped': 'no' },
      transformRequest: [(data) => `<${data}>`],
      transformResponse: [(data) => `[${data}]`],
    },
  );
  http.interceptors.request.use((config) => (config.headers.delete('x-dropped'), config));
  const send = async (status) => {
    const answer = await outcomeOf(http.post(`/${status}`, 'text', { params: { a: 'b c' } }));
    const { data, config } = answer.response ?? answer;
    return { sent: received.pop(), data, config: { ...config, headers: 0 }, code: answer.code };
  };
  const plain = [await send(200), await send(500)];
  protect();
  expect([await send(200), await send(500)]).toEqual(plain);
});

test('interceptors run once around all attempts, and a classifier sees parsed data', async () => {
  const classifyResult = ({ data }) => (data.body === '' ? 'failure' : undefined);
  const { http, protect, seen } = await instance({ retry: { delay: 1 }, classifyResult });
  const interceptor = vi.fn((value) => value);
  protect();
  http.interceptors.request.use(interceptor);
  http.interceptors.response.use(interceptor);
  await http.get('/200');
  expect([seen.requests, interceptor.mock.calls.length]).toEqual([3, 2]);
});

test("an error's config can be sent again, as after a token refresh, and counts once", async () => {
  const { http, protect, circuit } = await instance();
  protect();
  http.interceptors.response.use(null, ({ config }) => http({ ...config, url: '/200' }));
  expect((await http.post('/401', { a: 1 })).data).toEqual({ body: '{"a":1}' });
  expect(circuit.snapshot().totals.successes).toBe(2);
});

test('it can be undone', async () => {
  const { http, protect, circuit } = await instance();
  const undo = protect();
  circuit.trip();
  await expect(http.get('/200')).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  undo();
  expect((await http.get('/200')).status).toBe(200);
});

test('HttpService itself is refused, with the remedy', async () => {
  const { http, circuit } = await relay();
  expect(() => protectAxios(http as any, circuit)).toThrow(
    "protectAxios: axios is 'HttpService', but must be an axios instance, such as http.axiosRef.",
  );
});
