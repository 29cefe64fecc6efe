import { ApolloClient, gql, HttpLink, InMemoryCache } from '@apollo/client';
import * as grpc from '@grpc/grpc-js';
import { ApolloDriver } from '@nestjs/apollo';
import {
  BadRequestException,
  Controller,
  HttpException,
  NotFoundException,
  ServiceUnavailableException,
} from '@nestjs/common';
import { Args, GraphQLModule, Query, Resolver } from '@nestjs/graphql';
import {
  ClientTCP,
  GrpcNotFoundException,
  GrpcUnavailableException,
  KafkaRetriableException,
  MessagePattern,
  RpcException,
  Transport,
} from '@nestjs/microservices';
import { WsException } from '@nestjs/websockets';
import { GraphQLError } from 'graphql';
import { request } from 'graphql-request';
import { CircuitBreaker, CircuitOpenError } from 'nestjs-circuit-breaker';
import { firstValueFrom } from 'rxjs';
import { expect, onTestFinished, test } from 'vitest';
import { compile, serve } from '../support/app.js';
import { boom, outcomeOf } from '../support/calls.js';
import { freePort } from '../support/upstream.js';
import { judge, throwing } from './judge.js';

const each = (errors, toWork) =>
  Object.fromEntries(Object.entries(errors).map(([name, error]) => [name, toWork(error, name)]));

/** What `ValidationPipe` hands to its `exceptionFactory`. */
const invalid = [{ property: 'id', children: [], constraints: { isInt: 'id must be an integer' } }];
const coded = (code, more = {}) => new GraphQLError('no', { extensions: { code, ...more } });
const open = new CircuitOpenError('inner', { retryAfterMs: 4321 });

test("the app's own exceptions are ignored, unless they tell of a failure", async () => {
  const { expectThrown } = await judge();
  const mistakes = {
    text: new RpcException('Invalid credentials.'),
    validation: new RpcException(invalid),
    socket: new WsException(invalid),
    subclass: new (class Mine extends WsException {})('no'),
    http: new RpcException(new BadRequestException()),
    status: new RpcException({ statusCode: 404 }),
    code: new RpcException({ code: grpc.status.INVALID_ARGUMENT, message: 'no' }),
    throttler: new RpcException({ code: grpc.status.RESOURCE_EXHAUSTED, message: 'no' }),
    grpc: new GrpcNotFoundException(),
    graphql: new GraphQLError('no'),
    input: coded('BAD_USER_INPUT'),
    custom: coded('EMAIL_TAKEN'),
    refusal: new RpcException(open),
  };
  const failures = {
    wrapped: new RpcException(boom),
    status: new WsException({ status: 503 }),
    code: new RpcException({ code: grpc.status.UNAVAILABLE, message: 'no' }),
    relayed: new RpcException({ status: 'error', message: 'Internal server error' }),
    grpc: new GrpcUnavailableException(),
    kafka: new KafkaRetriableException('again'),
    internal: coded('INTERNAL_SERVER_ERROR'),
    http: coded('DOWN', { http: { status: 502 } }),
    original: new GraphQLError('no', { originalError: boom }),
    stranger: Object.assign(new Error('no'), { getError: () => 'no' }),
  };
  await expectThrown('ignored', each(mistakes, throwing));
  await expectThrown('failure', each(failures, throwing));
});

test('through ClientProxy', async () => {
  const mistakes = {
    validation: new RpcException(invalid),
    status: new RpcException({ statusCode: 404, message: 'no' }),
    body: new RpcException(new BadRequestException().getResponse()),
    grpc: new RpcException({ code: grpc.status.NOT_FOUND, message: 'no' }),
    number: new RpcException({ code: 422, message: 'no' }),
    name: new RpcException({ code: 'NOT_FOUND', message: 'no' }),
    nested: new RpcException({ error: { statusCode: 409 } }),
  };
  const failures = {
    boom,
    open,
    text: new RpcException('no'),
    down: new RpcException({ code: grpc.status.UNAVAILABLE, message: 'no' }),
    busy: new RpcException({ statusCode: 429 }),
  };
  @Controller()
  @CircuitBreaker('handlers')
  class Handlers {
    @MessagePattern('throw') async fail(name) {
      throw { ...mistakes, ...failures }[name];
    }
  }
  const options = { host: '127.0.0.1', port: await freePort() };
  const { module, registry } = await compile({}, { controllers: [Handlers] });
  const app = module.createNestMicroservice({ transport: Transport.TCP, options });
  const client = new ClientTCP(options as any);
  onTestFinished(() => (client.close(), app.close()));
  await app.listen();
  const send = (_, name) => () => firstValueFrom(client.send('throw', name));

  for (let i = 0; i < 12; i++) await outcomeOf(send(0, 'validation')());
  expect(registry.get('handlers').snapshot()).toMatchObject({
    state: 'closed',
    totals: { ignored: 12 },
  });
  const { expectThrown, waitAfter } = await judge();
  await expectThrown('success', each(mistakes, send));
  await expectThrown('failure', each(failures, send));
  expect(await waitAfter(send(0, 'open'))).toBe(4321);
});

test.each([
  ['graphql-request', (uri, query) => request(uri, query)],
  [
    'Apollo Client',
    (uri, query) =>
      new ApolloClient({ link: new HttpLink({ uri }), cache: new InMemoryCache() }).query({
        query: gql(query),
      }),
  ],
])('through %s', async (_, send) => {
  const mistakes = {
    input: coded('BAD_USER_INPUT'),
    forbidden: coded('FORBIDDEN'),
    bad: new BadRequestException(),
    missing: new NotFoundException(),
  };
  const failures = {
    boom,
    open,
    down: new ServiceUnavailableException(),
    busy: new HttpException('busy', 429),
    unknown: coded('SOMETHING'),
  };
  @Resolver()
  class Resolvers {
    @Query('fail') fail(@Args('name') name) {
      throw { ...mistakes, ...failures }[name];
    }
  }
  const typeDefs = 'type Query { fail(name: String): String }';
  const imports = [GraphQLModule.forRoot({ driver: ApolloDriver, typeDefs })];
  const { url } = await serve({}, { imports, providers: [Resolvers] });
  const query = (text) => () => send(`${url}/graphql`, text);
  const fail = (_, name) => query(`{ fail(name: "${name}") }`);

  const { expectThrown, waitAfter } = await judge();
  await expectThrown('success', { ...each(mistakes, fail), field: query('{ nothing }') });
  await expectThrown('failure', {
    ...each(failures, fail),
    mixed: query('{ a: fail(name: "input") b: fail(name: "boom") }'),
  });
  expect(await waitAfter(fail(0, 'open'))).toBe(4321);
});

async function grpcPair(
  handler,
  { serialize = (bytes) => bytes, ofServer = {}, ofClient = {} } = {},
) {
  const same = (bytes) => bytes;
  const server = new grpc.Server(ofServer);
  server.register('/Test/Call', handler, same, same, 'unary');
  const port = await new Promise((resolve) =>
    server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (_, bound) =>
      resolve(bound),
    ),
  );
  const client = new grpc.Client(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), ofClient);
  onTestFinished(() => (client.close(), server.forceShutdown()));
  const pair: any = { server };
  pair.send = (text) => () =>
    new Promise((_, reject) => {
      pair.call = client.makeUnaryRequest('/Test/Call', serialize, same, Buffer.from(text), reject);
    });
  return pair;
}

test('a gRPC call that is cancelled counts only if the server went away', async () => {
  const { expectThrown } = await judge();
  const pair = await grpcPair(({ request }) =>
    String(request) === 'leave' ? pair.call.cancel() : pair.server.forceShutdown(),
  );
  await expectThrown('ignored', { caller: pair.send('leave') });
  await expectThrown('failure', { server: pair.send('shut down') });
});

test("gRPC's pushback sets the wait, or ends the retries", async () => {
  const { waitAfter } = await judge();
  const { send } = await grpcPair(({ request }, reply) => {
    const metadata = new grpc.Metadata();
    if (request.length) metadata.set('grpc-retry-pushback-ms', String(request));
    reply({ code: grpc.status.UNAVAILABLE, metadata });
  });
  expect(await waitAfter(send('750'))).toBe(750);
  expect(await waitAfter(send('-1'))).toBe('never');
  expect(await waitAfter(send(''))).toBe(1);
});

test('a gRPC message that cannot be carried says nothing about the server', async () => {
  const { expectThrown, run } = await judge();
  const send = async (options) => {
    const pair = await grpcPair(({ request }, reply) => reply(null, request), options);
    return pair.send('far too long');
  };
  await expectThrown('ignored', {
    unserializable: await send({ serialize: (bytes) => bytes.no.such.field }),
    'too large to send': await send({ ofClient: { 'grpc.max_send_message_length': 5 } }),
    'too large for the server': await send({ ofServer: { 'grpc.max_receive_message_length': 5 } }),
    'an answer too large': await send({ ofClient: { 'grpc.max_receive_message_length': 5 } }),
  });
  const pair = await grpcPair(({ request }, reply) => reply({ code: +request, details: 'no' }));
  for (const [code, kind] of Object.entries({ 4: 'timeout', 8: 'throttled', 13: 'failure' })) {
    expect((await run(pair.send(code))).kind).toBe(kind);
  }
});
