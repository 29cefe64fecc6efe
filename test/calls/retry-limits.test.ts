import { IncomingMessage } from 'node:http';
import { Socket } from 'node:net';
import { PassThrough, Readable } from 'node:stream';
import { Module } from '@nestjs/common';
import { CircuitBreaker, FailedResultError } from 'nestjs-circuit-breaker';
import { describe, expect, test, vi } from 'vitest';
import { boot, tick, useFakeTime } from '../support/app.js';
import { begin, boom, circuitWith, outcomeOf } from '../support/calls.js';
import { serviceOf, totalsOf } from '../support/services.js';

const failing = () => Promise.reject(boom);

describe('shutdown', () => {
  test("ends a retry's wait with the last error, and allows no more", async () => {
    const { circuit, app } = await circuitWith({ retry: { delay: '10s', jitter: false } });
    const work = vi.fn(failing);
    const calls = [work, () => new Response('', { status: 500 })].map((each: any) =>
      outcomeOf(circuit.execute(each)),
    );
    const running = begin(circuit);
    await tick(100);
    await app.close();
    expect(await Promise.all([...calls, running.fail()])).toEqual([
      boom,
      expect.any(FailedResultError),
      boom,
    ]);
    expect([work.mock.calls.length, vi.getTimerCount()]).toEqual([1, 0]);
  });

  test('does so before any module waits for its calls', async () => {
    useFakeTime();
    let call;
    @Module({})
    class Worker {
      onModuleDestroy = () => call;
    }
    const { app, registry } = await boot(
      { circuits: { dep: { maxWait: '1h' } } },
      { imports: [Worker] },
    );
    registry.get('dep').forceOpen();
    call = outcomeOf(registry.get('dep').execute(failing));
    await app.close();
    expect((await call).code).toBe('CIRCUIT_OPEN');
  });
});

describe('an argument that can be read only once', () => {
  async function attemptsWith(argument, use: any = () => {}) {
    let attempts = 0;
    class Service {
      @CircuitBreaker('dep', { retry: { attempts: 2, delay: 10, jitter: false } })
      async upload(_name, body) {
        attempts++;
        await use(body);
        throw boom;
      }
    }
    const { service, logs } = await serviceOf(Service);
    const call = outcomeOf(service.upload('file', argument));
    await tick(20);
    expect(await call).toBe(boom);
    expect(logs).toEqual(
      attempts === 1 ? [expect.stringContaining('not retried, as a stream')] : [],
    );
    return attempts;
  }
  const node = () => new PassThrough().end('data');
  const used = (stream: Readable = node()) => (stream.push('more'), stream.read(), stream);
  const web = () => new Response('data').body!;
  const request = (fields = {}) => Object.assign(used(new IncomingMessage(new Socket())), fields);
  const post = () => new Request('http://localhost', { method: 'POST', body: 'data' });

  test.each([
    ["Node's stream", node, (body) => body.read()],
    ['a destroyed one', node, (body) => body.destroy()],
    ['one that is read during the wait', node, (body) => void setTimeout(() => body.read(), 5)],
    ['an object stream', () => Readable.from([1]), (body) => body.toArray()],
    ["the web's stream", web, (body) => body.cancel()],
    ['a locked one', web, (body) => body.getReader()],
    ['a Request', post, (body) => body.text()],
    ['a Response', () => new Response('data'), (body) => body.text()],
    ['a generator', () => (async function* () {})(), undefined],
    ['an iterator', () => ({ return() {}, [Symbol.asyncIterator]() {} }), undefined],
    ['a form', () => ({ getBoundary() {} }), undefined],
    ['a field', () => ({ input: { files: [node()] } }), (body) => body.input.files[0].read()],
    ['an incoming upload', request, undefined],
    ['one that is passed on as a body', () => ({ body: request() }), undefined],
  ])('ends the retries once it has been read: %s', async (_, make, use) => {
    expect(await attemptsWith(make(), use)).toBe(1);
  });

  const cyclic: any = { list: [null, 1, Buffer.alloc(1e6)] };
  cyclic.self = cyclic;

  test.each([
    ["Node's stream, unread", node],
    ["the web's stream, unread", web],
    ['a Request, unread', post],
    ['a Request with no body', () => new Request('http://localhost')],
    ['a connection', () => ({ socket: new Socket().destroy() })],
    ['a logger', () => used(new PassThrough({ objectMode: true }))],
    ["Express's request", () => request({ body: {} })],
    ["Fastify's request", () => ({ raw: request(), body: {} })],
    ['a stream far away', () => ({ a: { b: { c: { d: used(new PassThrough()) } } } })],
    ['a cycle', () => cyclic],
    [
      'a getter',
      () =>
        Object.defineProperty({}, 'body', { enumerable: true, get: () => expect.unreachable() }),
    ],
    ['a proxy', () => new Proxy({}, new Proxy({}, { get: () => expect.unreachable() }))],
  ])('is not %s', async (_, make) => {
    expect(await attemptsWith(make())).toBe(2);
  });
});

describe('the retry budget', () => {
  const spender = async () => {
    const { circuit } = await circuitWith({
      retry: { attempts: 2, delay: 10, jitter: false },
      retryBudget: { burst: 2, ratio: 0 },
    });
    const spend = async (calls, meanwhile = () => {}) => {
      for (let i = 0; i < calls; i++) void outcomeOf(circuit.execute(failing));
      await tick(5);
      meanwhile();
      await tick(5);
      return totalsOf(circuit).retries;
    };
    return { circuit, spend };
  };

  test("is refilled by reset, but not by a key's", async () => {
    const { circuit, spend } = await spender();
    expect(await spend(3)).toBe(2);
    circuit.forKey('a').reset();
    expect(await spend(1)).toBe(2);
    circuit.reset();
    expect(await spend(3)).toBe(4);
  });

  test('gets back a retry that was refused', async () => {
    const { circuit, spend } = await spender();
    await spend(1);
    await spend(1, () => circuit.forceOpen());
    circuit.forceClosed();
    expect(await spend(3)).toBe(3);
  });
});

test.each([
  [{ delay: '30s' }, 30_000],
  [{ delay: '30s', maxDelay: '20s' }, 20_000],
])('a retry of %j waits %d ms', async (retry, delayMs) => {
  const { circuit, events } = await circuitWith({ retry: { ...retry, jitter: false } });
  await Promise.race([begin(circuit).fail(), tick()]);
  expect(events).toMatchObject([{ type: 'retry', delayMs }]);
});
