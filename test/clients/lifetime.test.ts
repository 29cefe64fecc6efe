// A global client outlives its app, as in tests that make a new app each.
import { HttpModule, HttpService } from '@nestjs/axios';
import { Injectable } from '@nestjs/common';
import { CircuitBreakerRegistry, protectAxios, protectFetch } from 'nestjs-circuit-breaker';
import { expect, test, vi } from 'vitest';
import { boot } from '../support/app.js';
import { host } from './support.js';

@Injectable()
class Outbound {
  constructor(http: HttpService, registry: CircuitBreakerRegistry) {
    protectAxios(http.axiosRef, registry.getOrCreate('http'));
  }
}

const clients = {
  "protectAxios on a bare HttpModule's instance": async (options = {}) => {
    const made = await boot(options, { imports: [HttpModule], providers: [Outbound] });
    const { axiosRef } = made.app.get(HttpService);
    return { ...made, get: (url) => axiosRef.get(url, { proxy: false }) };
  },
  'protectFetch as the global fetch': async (options = {}) => {
    const made = await boot(options);
    vi.stubGlobal('fetch', protectFetch(made.registry.getOrCreate('http')));
    return { ...made, get: (url) => fetch(url) };
  },
};

test.each(Object.keys(clients))('%s ends with its app', async (client) => {
  const { url } = await host();
  const first = await clients[client]();
  first.registry.get('http').forceOpen();
  await expect(first.get(`${url}/200`)).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  await first.app.close();

  const second = await clients[client]();
  for (let i = 0; i < 2; i++) expect((await second.get(`${url}/200`)).status).toBe(200);
  expect(second.registry.get('http').snapshot().totals.successes).toBe(2);
});

test.each(Object.keys(clients))('%s does nothing with enabled: false', async (client) => {
  const { url } = await host();
  const { registry, get } = await clients[client]({ enabled: false });
  registry.get('http').forceOpen();
  expect((await get(`${url}/200`)).status).toBe(200);
});
