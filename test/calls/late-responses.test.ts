import axios from 'axios';
import { describe, expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { deferred, outcomeOf } from '../support/calls.js';
import { upstream } from '../support/upstream.js';

const download = (url) => axios.get(url, { responseType: 'stream', proxy: false });

describe.each([
  ['a timeout alone', {}],
  ['a bulkhead', { bulkhead: { maxConcurrent: 5 } }],
  ['adaptive', { adaptive: true }],
])('with %s, the socket is closed of a response that comes after the timeout:', (_, options) => {
  test.each([
    ['a streamed 500 that axios throws', 500, download],
    ['a streamed 404 that axios throws', 404, download],
    ['a streamed 200 that axios returns', 200, download],
    ['a 500 that fetch returns', 500, fetch],
  ])('%s', async (__, status, send) => {
    const { registry } = await boot({ circuits: { dep: { timeout: 1, ...options } } });
    const timedOut = deferred();
    const { url, seen } = await upstream(async (___, response) => {
      await timedOut.promise;
      response.writeHead(status).write('endless');
    });
    expect((await outcomeOf(registry.get('dep').execute(() => send(url)))).code).toBe('TIMEOUT');
    timedOut.resolve();
    await expect.poll(() => seen, { timeout: 3000 }).toEqual({ requests: 1, cutOff: 1 });
  });
});
