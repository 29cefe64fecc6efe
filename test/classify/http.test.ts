import { get } from 'node:http';
import { HttpException } from '@nestjs/common';
import axios from 'axios';
import got from 'got';
import * as undici from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { outcomeOf } from '../support/calls.js';
import { freePort, upstream } from '../support/upstream.js';
import { judge, throwing } from './judge.js';

/** Answers `/503?name=value` with that status and those headers. */
const echo = () =>
  upstream((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://upstream');
    response.writeHead(+pathname.slice(1), [...searchParams].flat()).end();
  });

const http = axios.create({ proxy: false });
const once = got.extend({ retry: { limit: 0 } });
const strict = new undici.Agent().compose(undici.interceptors.responseError());

const returning = {
  fetch: (url) => fetch(url),
  "undici's fetch": (url) => undici.fetch(url),
  undici: (url) => undici.request(url),
  axios: (url) => http.get(url, { validateStatus: null }),
  got: (url) => once(url, { throwHttpErrors: false }),
  'node:http': (url) => new Promise((resolve) => get(url, resolve)),
};
const throwingClients = {
  axios: (url, signal?) => http.get(url, { signal }),
  "axios's fetch adapter": (url, signal?) => http.get(url, { signal, adapter: 'fetch' }),
  got: (url, signal?) => once(url, { signal }),
  undici: (url, signal?) => undici.request(url, { signal, dispatcher: strict }),
};

describe.each([
  ...Object.entries(returning).map(([name, call]) => [`returned by ${name}`, call] as const),
  ...Object.entries(throwingClients).map(([name, call]) => [`thrown by ${name}`, call] as const),
])('a status %s', (_, call) => {
  test('counts by whose fault it is', async () => {
    const [{ run }, { url }] = [await judge(), await echo()];
    for (const path of ['200', '304', '400', '403', '404', '404?retry-after=1', '422']) {
      expect((await run(() => call(`${url}/${path}`))).outcome, path).toBe('success');
    }
    for (const path of ['408', '429', '500', '503', '400?retry-after=1', '403?retry-after=1']) {
      expect((await run(() => call(`${url}/${path}`))).outcome, path).toBe('failure');
    }
  });

  test('gives its hint to a retry', async () => {
    const [{ waitAfter }, { url }] = [await judge(), await echo()];
    const wait = (query) => waitAfter(() => call(`${url}/429?${query}`));
    expect(await wait('Retry-After=7')).toBe(7000);
    expect(await wait('retry-after=7&retry-after=7')).toBe(7000);
    expect(await wait('retry-after=7&retry-after-ms=6500.5')).toBe(6500.5);
  });
});

test.each(Object.entries(throwingClients))('%s: who ended the request', async (_, call) => {
  const { expectThrown } = await judge();
  const caller = new AbortController();
  const { url } = await upstream((request) => {
    if (request.url === '/reset') request.socket.destroy();
    if (request.url === '/abort') caller.abort();
  });
  const closed = `http://127.0.0.1:${await freePort()}`;
  await expectThrown('failure', {
    reset: () => call(`${url}/reset`),
    deadline: () => call(url, AbortSignal.timeout(20)),
    refused: () => call(closed),
  });
  await expectThrown('ignored', {
    abort: () => call(`${url}/abort`, caller.signal),
    'no URL': () => call('http://'),
  });
});

test("clients' own timeouts, a redirect loop and a proxy's refusal are failures", async () => {
  const { expectThrown } = await judge();
  const { url } = await upstream((request, response) => {
    if (request.url === '/loop') response.writeHead(302, { location: '/loop' }).end();
  });
  await expectThrown('failure', {
    axios: () => http.get(url, { timeout: 20 }),
    "axios's fetch adapter": () => http.get(url, { timeout: 20, adapter: 'fetch' }),
    got: () => once(url, { timeout: { request: 20 } }),
    "got's loop": () => once(`${url}/loop`),
    "axios's loop": () => http.get(`${url}/loop`),
    proxy: throwing(
      new TypeError('fetch failed', { cause: new undici.errors.RequestAbortedError('Proxy') }),
    ),
  });
});

test('a redirect that fetch was told to reject counts like any other 3xx', async () => {
  const [{ expectThrown }, { url }] = [await judge(), await echo()];
  const [moved, redirect] = [`${url}/302?location=/200`, 'error' as const];
  await expectThrown('success', {
    fetch: () => fetch(moved, { redirect }),
    "undici's fetch": () => undici.fetch(moved, { redirect }),
    "axios's fetch adapter": () =>
      http.get(moved, { adapter: 'fetch', fetchOptions: { redirect } }),
  });
});

test('an axios error keeps its status when it has been serialized', async () => {
  const [{ expectThrown }, { url }] = [await judge(), await echo()];
  const error = await outcomeOf(http.get(`${url}/429`));
  await expectThrown('failure', { 429: throwing(error.toJSON()) });
});

test("a user's own object with a status is no response", async () => {
  const { run } = await judge();
  for (const value of [
    { statusCode: 500, headers: {}, body: 'for a gateway' },
    { status: 503, headers: {}, data: {} },
    { status: 500, config: {} },
  ]) {
    expect((await run(() => value)).outcome).toBe('success');
  }
});

test("a 408 or 429 of the app's own counts only with the upstream's behind it", async () => {
  const [{ expectThrown, waitAfter }, { url }] = [await judge(), await echo()];
  const rethrown = (status, cause) => throwing(new HttpException('busy', status, { cause }));
  const from = (path) => outcomeOf(http.get(`${url}/${path}`));
  await expectThrown('failure', {
    429: rethrown(429, await from(429)),
    408: rethrown(408, await from(408)),
    response: rethrown(429, await fetch(`${url}/429`)),
  });
  await expectThrown('ignored', {
    'no cause': rethrown(429, undefined),
    "a limiter's result": rethrown(429, { remainingPoints: 0 }),
    'a 404 says it itself': rethrown(404, await from(500)),
  });
  expect(await waitAfter(rethrown(429, await from('429?retry-after=9')))).toBe(9000);
});

test("a 5xx of the app's own counts as its cause, if a rule knows that", async () => {
  const [{ expectThrown }, { url }] = [await judge(), await echo()];
  const rethrown = (cause) => throwing(new HttpException('no carrier', 503, { cause }));
  const from = (path) => outcomeOf(http.get(`${url}/${path}`));
  await expectThrown('success', { 404: rethrown(await from(404)) });
  await expectThrown('ignored', { abort: rethrown(AbortSignal.abort().reason) });
  await expectThrown('failure', {
    500: rethrown(await from(500)),
    'an unknown cause': rethrown(new Error('no')),
    'no cause': rethrown(undefined),
  });
});

test('look-ups that answer a 404 with a 503 of their own shut nobody out', async () => {
  const [{ fresh }, { url }] = [await judge(), await echo()];
  const circuit = fresh({ adaptive: true, timeout: '2s' });
  const cause = await outcomeOf(http.get(`${url}/404`));
  const miss = throwing(new HttpException('no carrier', 503, { cause }));
  for (let i = 0; i < 200; i++) await outcomeOf(circuit.execute(i % 10 < 7 ? miss : () => 'ok'));
  expect(circuit.snapshot().totals).toMatchObject({ successes: 200, refused: 0 });
});

test.each([
  ['Tue, 01 Jan 2030 00:00:30 GMT', 30_000],
  ['Tuesday, 01-Jan-30 00:00:30 GMT', 30_000],
  ['Tue Jan  1 00:00:30 2030', 30_000],
  ['Tue, 01 Jan 2030 00:00:30 GMT, Tue, 01 Jan 2030 00:00:40 GMT', 40_000],
  [['2', '5'], 5000],
  [' 3 ', 3000],
  [3, 3000],
  ['-5', 1],
  ['Infinity', 1],
  ['', 1],
])('a Retry-After of %j is read in any time zone', async (value, wait) => {
  const { waitAfter } = await judge();
  vi.stubEnv('TZ', 'America/New_York');
  vi.setSystemTime(new Date('2030-01-01T00:00:00Z'));
  onTestFinished(() => void vi.unstubAllEnvs().useRealTimers());
  expect(await waitAfter(throwing({ headers: { 'Retry-After': value } }))).toBe(wait);
});

test.each([
  ['undici', returning.undici],
  ['node:http', returning['node:http']],
  ['axios', (url) => http.get(url, { responseType: 'stream', validateStatus: null })],
  ["axios's error", (url) => http.get(url, { responseType: 'stream' })],
  ["axios's fetch adapter", (url) => http.get(url, { responseType: 'stream', adapter: 'fetch' })],
])('a retry frees the connections of %s, but for the last', async (_, call) => {
  const { fresh } = await judge();
  const { url, seen } = await upstream((_, response) => response.writeHead(503).write('endless'));
  const last = await outcomeOf(fresh({ retry: { delay: 1 } }).execute(() => call(url)));
  await expect.poll(() => seen).toEqual({ requests: 3, cutOff: 2 });
  // It ends with the server.
  (last.body ?? last).on?.('error', () => {});
});

test('the last failure has the status, and of a URL only the origin', async () => {
  const [{ run }, { url, port }] = [await judge(), await echo()];
  const said = async (work) => (await run(work)).lastFailure!.message;
  for (const call of Object.values(returning)) {
    expect(await said(() => call(`${url}/503`))).toBe('HTTP 503');
  }
  const secret = `http://user:secret@127.0.0.1:${port}/503?token=secret`;
  expect(await said(() => once(secret))).toMatch(new RegExp(` ${url}$`));
  expect(await said(throwing(`${secret} failed`))).toBe(`${url} failed`);
});

test('a request that fetch will not make says nothing about the host', async () => {
  const [{ expectThrown }, { url }] = [await judge(), await echo()];
  await expectThrown('ignored', {
    relative: () => fetch('/200'),
    credentials: () => fetch(url.replace('//', '//user:secret@')),
    body: () => fetch(url, { body: 'text' } as any),
    newline: () => fetch(url, { headers: { name: 'a\nb' } }),
    emoji: () => fetch(url, { headers: { name: '😀' } }),
  });
});
