import { Injectable } from '@nestjs/common';
import axios from 'axios';
import { CircuitBreaker, protectAxios, protectFetch } from 'nestjs-circuit-breaker';
import { describe, expect, test } from 'vitest';
import { boot } from '../support/app.js';
import { outcomeOf } from '../support/calls.js';
import { freePort } from '../support/upstream.js';

const nextTurn = () => new Promise((resolve) => setImmediate(resolve));
const signal = new AbortController().signal;
const rethrow = (error) => {
  throw error;
};

/** The circuit's options, and the call's own. */
const POLICIES: [string, object, any][] = [
  ['no options', {}, {}],
  ['a classic rule', { failureThreshold: 5 }, {}],
  ['timeout', { timeout: '10s' }, {}],
  ['retry', {}, { retry: { attempts: 2, delay: 0 } }],
  ['fallback', {}, { fallback: rethrow }],
  ['bulkhead', { bulkhead: { maxConcurrent: 5 } }, {}],
  ['rateLimit', { rateLimit: { limit: 100, per: '1s' } }, {}],
  ['signal', {}, { signal }],
  ['maxWait', {}, { maxWait: '10s' }],
  ['hedge', {}, { hedge: { delay: '10s' } }],
  ['cooperative', { timeout: '10s' }, { cooperative: true }],
  [
    'all at once',
    { timeout: '10s', bulkhead: { maxConcurrent: 5 }, rateLimit: { limit: 100, per: '1s' } },
    { retry: { attempts: 2, delay: 0 }, fallback: rethrow, signal, maxWait: '10s' },
  ],
];

async function failsLater() {
  await nextTurn();
  throw new Error('later');
}

/** As when it checks its arguments, or a driver notes the stack before it sends a query. */
async function failsAtOnce() {
  throw new Error('at once');
}

/** On Node 24 the error of a bare `fetch` has no frames at all, so this makes one that has. */
const fetchWithStack = (url, init) =>
  fetch(url, init).catch((cause) => {
    throw new Error('no answer', { cause });
  });

/** The stack of the error that `call` rejects with, as two functions await it in turn. */
async function stackOf(call) {
  async function theCaller() {
    await call();
  }
  async function itsCaller() {
    await theCaller();
  }
  return (await outcomeOf(itsCaller())).stack;
}

const BOTH_CALLERS = /theCaller[^]*itsCaller/;

async function setUp(dep, own) {
  const options = { ...own, signal: own.signal && (() => own.signal) };
  @Injectable()
  class Service {
    @CircuitBreaker('dep', options)
    async later() {
      await failsLater();
    }

    @CircuitBreaker('dep', options)
    async atOnce() {
      throw new Error('at once');
    }

    @CircuitBreaker('dep', options)
    ofUnknownKind() {
      return failsLater();
    }

    @CircuitBreaker('dep', options)
    async outer() {
      await nextTurn();
      await this.later();
    }

    @CircuitBreaker('dep', options)
    async *items(count) {
      for (let item = 0; item < count; item++) yield item;
      await failsLater();
    }
  }
  const { app, registry } = await boot({ circuits: { dep } }, { providers: [Service] });
  return { service: app.get(Service), circuit: registry.get('dep') };
}

describe.each(POLICIES)("with %s, an error's stack names those who await it", (_, dep, own) => {
  test.each(['later', 'ofUnknownKind', 'outer'])('from the method %s', async (method) => {
    const { service } = await setUp(dep, own);
    expect(await stackOf(() => service[method]())).toMatch(BOTH_CALLERS);
  });

  test('from execute', async () => {
    const { circuit } = await setUp(dep, own);
    expect(await stackOf(() => circuit.execute(failsLater, own))).toMatch(BOTH_CALLERS);
  });

  test('from work that throws before its first await', async () => {
    // A retry begins in a timer, where nobody awaits it yet.
    const once = { ...own, retry: own.retry && { retryIf: () => false } };
    const { service, circuit } = await setUp(dep, once);
    expect(await stackOf(() => service.atOnce())).toContain('theCaller');
    expect(await stackOf(() => circuit.execute(failsAtOnce, once))).toContain('theCaller');
  });

  test.each([0, 2])('from a stream, after %i items', async (count) => {
    const { service } = await setUp(dep, own);
    const readAll = async () => {
      for await (const item of service.items(count)) expect(item).toBeLessThan(count);
    };
    expect(await stackOf(readAll)).toMatch(BOTH_CALLERS);
  });

  test('from protectFetch and protectAxios', async () => {
    const { circuit } = await setUp(dep, {});
    const { retry, maxWait, hedge } = own;
    const url = `http://127.0.0.1:${await freePort()}`;
    const send = protectFetch(circuit, { retry, maxWait, hedge, fetch: fetchWithStack });
    expect(await stackOf(() => send(url, { signal: own.signal }))).toMatch(BOTH_CALLERS);

    const client = axios.create({ proxy: false });
    protectAxios(client, circuit, { retry, maxWait, hedge });
    expect(await stackOf(() => client.get(url, { signal: own.signal }))).toMatch(BOTH_CALLERS);
  });
});

test('so does that of a call which has waited', async () => {
  const { service, circuit } = await setUp({ bulkhead: { maxConcurrent: 1, maxQueue: 1 } }, {});
  void circuit.execute(nextTurn);
  expect(await stackOf(() => service.later())).toMatch(BOTH_CALLERS);
});
