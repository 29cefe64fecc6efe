// An adaptive circuit learns from the kind of a failure.
import { ServiceUnavailableException } from '@nestjs/common';
import axios from 'axios';
import got from 'got';
import { Agent, fetch as undiciFetch, request } from 'undici';
import { expect, test } from 'vitest';
import { boom, outcomeOf } from '../support/calls.js';
import { freePort, upstream } from '../support/upstream.js';
import { judge, throwing } from './judge.js';
import { scripted } from './scripted.js';

test("a client's own timeout is a timeout, however it is wrapped", async () => {
  const [{ run }, { url }] = [await judge(), await upstream(() => {})];
  const dispatcher = new Agent({ headersTimeout: 10 });
  const errors = await Promise.all(
    [
      axios.get(url, { timeout: 10, proxy: false }),
      axios.get(url, { signal: AbortSignal.timeout(10), proxy: false }),
      got(url, { timeout: { request: 10 }, retry: { limit: 0 } }),
      fetch(url, { signal: AbortSignal.timeout(10) }),
      request(url, { dispatcher }),
      undiciFetch(url, { dispatcher }),
    ].map(outcomeOf),
  );
  for (const cause of errors) {
    const wrapped = [new Error('no', { cause }), new ServiceUnavailableException('no', { cause })];
    for (const error of [cause, ...wrapped]) {
      expect.soft((await run(throwing(error))).kind, cause.message).toBe('timeout');
    }
  }
});

test('a response has the kind of its status, and a closed port is a failure', async () => {
  const [{ run }, answer] = [await judge(), await scripted(({ url }) => fetch(url))];
  const kinds = { 408: 'timeout', 429: 'throttled', 503: 'failure', 504: 'timeout' };
  for (const [status, kind] of Object.entries(kinds)) {
    expect((await run(answer(Number(status)))).kind).toBe(kind);
  }
  const closed = `http://127.0.0.1:${await freePort()}`;
  expect((await run(() => fetch(closed))).kind).toBe('failure');
});

test.each([boom, 'a text'])('%s is unknown, unless a classifier knows it', async (error) => {
  const { run } = await judge();
  expect((await run(throwing(error), { classifyError: () => 'failure' })).kind).toBe('failure');
  expect((await run(throwing(error))).kind).toBe('unknown');
});
