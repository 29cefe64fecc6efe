// Each way to make a call, with no options and bare. No socket is opened, since its cost would hide ours.
import { Injectable } from '@nestjs/common';
import axios, { type AxiosAdapter } from 'axios';
import { CircuitBreaker, protectAxios, protectFetch } from 'nestjs-circuit-breaker';
import { firstValueFrom, from, type Observable } from 'rxjs';
import { boot } from '../app.js';
import { type Case, circuitWith, execute, ours, work } from './ours.js';

const ADDRESS = 'http://dependency.test/items';

/** It reads its arguments as `fetch` does, which is where a signal costs. */
const offlineFetch: typeof fetch = async (input, init) =>
  new Response(null, { status: new Request(input, init).method === 'GET' ? 204 : 405 });

const adapter: AxiosAdapter = async (config) => ({
  data: '',
  status: 204,
  statusText: 'No Content',
  headers: {},
  config,
});

const fetching =
  (isProtected: boolean): Case =>
  async () => {
    const circuit = await circuitWith({});
    const send = isProtected ? protectFetch(circuit, { fetch: offlineFetch }) : offlineFetch;
    return () => send(ADDRESS);
  };

const usingAxios =
  (isProtected: boolean): Case =>
  async () => {
    const circuit = await circuitWith({});
    const client = axios.create({ adapter });
    if (isProtected) protectAxios(client, circuit);
    return () => client.get(ADDRESS);
  };

const observable = (n: number): Observable<number> => from(work(n));

async function* threeItems(n: number): AsyncGenerator<number> {
  for (let item = n; item < n + 3; item++) yield item;
}

async function sumOf(items: AsyncIterable<number>): Promise<number> {
  let sum = 0;
  for await (const item of items) sum += item;
  return sum;
}

const protectedObservable: Case = async () => {
  @Injectable()
  class Service {
    @CircuitBreaker('bench')
    call(n: number): Observable<number> {
      return observable(n);
    }
  }
  const service = (await boot({}, [Service])).get(Service);
  return (n) => firstValueFrom(service.call(n));
};

const protectedStream: Case = async () => {
  const circuit = await circuitWith({});
  return (n) => sumOf(circuit.stream(() => threeItems(n)));
};

export const SHAPES: Record<string, { bare: Case; ours: Case }> = {
  decorator: { bare: async () => work, ours: () => ours({}) },
  execute: { bare: async () => work, ours: execute({}, () => undefined) },
  protectFetch: { bare: fetching(false), ours: fetching(true) },
  protectAxios: { bare: usingAxios(false), ours: usingAxios(true) },
  Observable: {
    bare: async () => (n) => firstValueFrom(observable(n)),
    ours: protectedObservable,
  },
  'stream of three items': { bare: async () => (n) => sumOf(threeItems(n)), ours: protectedStream },
};
