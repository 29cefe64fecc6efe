import { PGlite } from '@electric-sql/pglite';
import * as grpc from '@grpc/grpc-js';
import { BadGatewayException, HttpException, NotFoundException } from '@nestjs/common';
import axios from 'axios';
import { BulkheadFullError, CallTimeoutError, CircuitOpenError } from 'nestjs-circuit-breaker';
import { describe, expect, onTestFinished, test } from 'vitest';
import { boot, bootBlindToStalls } from '../support/app.js';
import { boom, fail, outcomeOf } from '../support/calls.js';
import { upstream } from '../support/upstream.js';

/** Returns a function that says what some work counts as. */
async function judge(options = {}) {
  const { registry } = await bootBlindToStalls();
  return async (work) => {
    const circuit = registry.getOrCreate(`${registry.list().length}`, options);
    await outcomeOf(circuit.execute(work));
    const { successes, failures, ignored } = circuit.snapshot().totals;
    return 'success'.repeat(successes) + 'failure'.repeat(failures) + 'ignored'.repeat(ignored);
  };
}

const unreadable = new Proxy(
  {},
  {
    get: (_, key) => {
      if (key !== 'then') throw boom;
    },
  },
);

test.each([
  ['undefined', undefined, 'failure'],
  ['null', null, 'failure'],
  ['a string', 'oops', 'failure'],
  ['a symbol', Symbol('oops'), 'failure'],
  ['a bare object', Object.create(null), 'failure'],
  ['status 399', { status: 399 }, 'failure'],
  ['status 400', { status: 400 }, 'success'],
  ["status '404'", { status: '404' }, 'failure'],
  ['statusCode 499', { statusCode: 499 }, 'success'],
  ['statusCode 500', { statusCode: 500 }, 'failure'],
  ["got's 404", { response: { statusCode: 404 } }, 'success'],
  ['a 404 in a response', { response: { status: 404 } }, 'success'],
  ["Mongo's DuplicateKey", { code: 11_000 }, 'success'],
  ["Mongo's HostUnreachable, which is also a gRPC code", { code: 6 }, 'failure'],
  ["Prisma's unique constraint", { code: 'P2002' }, 'success'],
  ["Prisma's missing record", { code: 'P2025' }, 'success'],
  ["Prisma's unreachable server", { code: 'P1001' }, 'failure'],
  ['a SQLSTATE beside the code', { code: 'ER_DUP_ENTRY', sqlState: '23000' }, 'success'],
  ['a wrapped SQLSTATE', { cause: { code: '23505' } }, 'success'],
  ['an original SQLSTATE', { original: { code: '22P02' } }, 'success'],
  ['a code that only ends like a SQLSTATE', { code: 'E23505' }, 'failure'],
  ['a code that only starts like a SQLSTATE', { code: '235050' }, 'failure'],
  ['a number that looks like a SQLSTATE', { code: 23_505 }, 'failure'],
  ['a 4xx HttpException', new NotFoundException(), 'ignored'],
  ['a 429 HttpException', new HttpException('', 429), 'ignored'],
  ['a 5xx HttpException', new BadGatewayException(), 'failure'],
  ['an open circuit', new CircuitOpenError('other'), 'ignored'],
  ['a full bulkhead', new BulkheadFullError('other'), 'ignored'],
  ["another circuit's timeout", new CallTimeoutError('other', { timeoutMs: 1 }), 'failure'],
  ['an abort by a deadline', { name: 'AbortError', cause: { name: 'TimeoutError' } }, 'failure'],
  ['a cancel with no signal', { code: 'ERR_CANCELED', config: {} }, 'ignored'],
])('throwing %s reaches the caller, and counts as it should', async (_, error, expected) => {
  expect(await (await judge())(() => Promise.reject(error))).toBe(expected);
  const circuit = (await boot()).registry.getOrCreate('dep');
  await expect(
    circuit.execute(() => {
      throw error;
    }),
  ).rejects.toBe(error);
});

test('values that only look like a response, or cannot be read, do no harm', async () => {
  const countsAs = await judge();
  for (const value of [
    null,
    { status: 500 },
    { ok: false, status: 500 },
    { status: 500, headers: new Map() },
    unreadable,
  ]) {
    expect(await countsAs(() => value)).toBe('success');
  }
  expect(await countsAs(() => Promise.reject(unreadable))).toBe('failure');
});

test('a classifier has the first word, and leaves the rest to the default', async () => {
  const countsAs = await judge({
    classifyError: (error) => error.is,
    classifyResult: (value) => value,
  });
  for (const is of ['success', 'failure', 'ignored']) {
    expect([await countsAs(() => Promise.reject({ is })), await countsAs(() => is)]).toEqual([
      is,
      is,
    ]);
  }
  expect([await countsAs(() => Promise.reject({})), await countsAs(() => 'other')]).toEqual([
    'failure',
    'success',
  ]);
});

describe.each([
  ['fetch', (url, signal?) => fetch(url, { signal })],
  ['axios', (url, signal?) => axios.get(url, { signal, proxy: false })],
])('with real %s', (_, get) => {
  test('a status counts by whose fault it is', async () => {
    const countsAs = await judge();
    const { url } = await upstream((request, response) =>
      response.writeHead(+request.url.slice(1)).end(),
    );
    for (const status of [200, 400, 401, 404, 422])
      expect(await countsAs(() => get(`${url}/${status}`))).toBe('success');
    for (const status of [408, 429, 500, 503])
      expect(await countsAs(() => get(`${url}/${status}`))).toBe('failure');
  });

  test('a reset, a deadline and a closed port are failures, and an abort is ignored', async () => {
    const countsAs = await judge();
    const caller = new AbortController();
    const { url, close } = await upstream((request) => {
      if (request.url === '/reset') request.socket.destroy();
      if (request.url === '/abort') caller.abort();
    });
    expect(await countsAs(() => get(`${url}/reset`))).toBe('failure');
    expect(await countsAs(() => get(url, AbortSignal.timeout(20)))).toBe('failure');
    expect(await countsAs(() => get(`${url}/abort`, caller.signal))).toBe('ignored');
    await close();
    expect(await countsAs(() => get(url))).toBe('failure');
  });
});

test('real gRPC statuses count as their HTTP equivalents do', async () => {
  const countsAs = await judge();
  const same = (bytes) => bytes;
  const server = new grpc.Server();
  server.register(
    '/Test/Fail',
    (call, reply) => reply({ code: call.request[0] }),
    same,
    same,
    'unary',
  );
  const port = await new Promise<number>((resolve) =>
    server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (_, bound) =>
      resolve(bound),
    ),
  );
  const client = new grpc.Client(`127.0.0.1:${port}`, grpc.credentials.createInsecure());
  onTestFinished(() => (client.close(), server.forceShutdown()));

  const names: any = { success: [], failure: [], ignored: [] };
  for (let code = 1; code <= 16; code++) {
    const call = () =>
      new Promise((_, reject) =>
        client.makeUnaryRequest('/Test/Fail', same, same, Buffer.of(code), reject),
      );
    names[await countsAs(call)].push(grpc.status[code]);
  }
  expect(names.ignored).toEqual(['CANCELLED']);
  expect(names.failure).toEqual([
    'UNKNOWN',
    'DEADLINE_EXCEEDED',
    'RESOURCE_EXHAUSTED',
    'UNIMPLEMENTED',
    'INTERNAL',
    'UNAVAILABLE',
    'DATA_LOSS',
  ]);
});

test("real PostgreSQL's refusals of the data leave the circuit closed", async () => {
  const db = new PGlite();
  await db.exec('create table t (id int primary key); insert into t values (1)');
  const circuit = (await boot()).registry.getOrCreate('db');
  await fail(circuit, 10, await outcomeOf(db.query('insert into t values (1)')));
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { successes: 10 } });

  const countsAs = await judge();
  expect(await countsAs(() => db.query("insert into t values ('text')"))).toBe('success');
  expect(await countsAs(() => db.query('select * from missing'))).toBe('failure');
  await db.close();
  expect(await countsAs(() => db.query('select 1'))).toBe('failure');
}, 90_000);
