import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { ApolloDriver } from '@nestjs/apollo';
import { Controller, Injectable } from '@nestjs/common';
import { Args, GraphQLModule, Query, Resolver } from '@nestjs/graphql';
import {
  ClientGrpcProxy,
  ClientTCP,
  GrpcMethod,
  MessagePattern,
  Transport,
} from '@nestjs/microservices';
import { WsAdapter } from '@nestjs/platform-ws';
import { MessageBody, SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { firstValueFrom } from 'rxjs';
import { describe, expect, onTestFinished, test } from 'vitest';
import WebSocket from 'ws';
import { compile, serve } from '../support/app.js';
import { never, outcomeOf } from '../support/calls.js';
import { freePort } from '../support/upstream.js';

const options = { defaults: { timeout: 200, openDuration: '90s' } };
const reply = (text) => (text === 'hang' ? never() : Promise.resolve(text));

/** `onClass` puts the circuit on the entry point's class, and otherwise it is on a method. */
function marks(onClass) {
  const none: any = () => {};
  const mark: any = CircuitBreaker('secret');
  return onClass ? { OnClass: mark, OnMethod: none } : { OnClass: none, OnMethod: mark };
}

async function microservice(controller, settings) {
  const { module, ...rest } = await compile(options, { controllers: [controller] });
  const app = module.createNestMicroservice(settings);
  await app.listen();
  onTestFinished(() => app.close());
  return rest;
}

async function graphql({ OnClass, OnMethod }) {
  @Resolver()
  @OnClass
  class Shop {
    @Query('ask') @OnMethod async ask(@Args('text') text) {
      return reply(text);
    }
  }
  const typeDefs = 'type Query { ask(text: String): String }';
  const imports = [GraphQLModule.forRoot({ driver: ApolloDriver, typeDefs })];
  const app = await serve(options, { imports, providers: [Shop] });
  const ask = async (text) => {
    const body = JSON.stringify({ query: `{ ask(text: "${text}") }` });
    const headers = { 'content-type': 'application/json' };
    const { data, errors }: any = await (
      await fetch(`${app.url}/graphql`, { method: 'POST', headers, body })
    ).json();
    return errors?.[0].extensions ?? data.ask;
  };
  return { ...app, ask };
}

async function tcp({ OnClass, OnMethod }) {
  @Controller()
  @OnClass
  class Shop {
    @OnMethod @MessagePattern('hang') async hang(text) {
      return reply(text);
    }
    @MessagePattern('hello') @OnMethod async hello(text) {
      return reply(text);
    }
  }
  const address = { host: '127.0.0.1', port: await freePort() };
  const app = await microservice(Shop, { transport: Transport.TCP, options: address });
  const client = new ClientTCP(address as any);
  onTestFinished(() => client.close());
  return { ...app, ask: (text) => outcomeOf(firstValueFrom(client.send(text, text))) };
}

async function grpc({ OnClass, OnMethod }) {
  @Controller()
  @OnClass
  class Shop {
    @GrpcMethod('Shop', 'Ask') @OnMethod async ask({ text }) {
      return { text: await reply(text) };
    }
  }
  const protoPath = fileURLToPath(new URL('shop.proto', import.meta.url));
  const settings = { package: 'shop', protoPath, url: `127.0.0.1:${await freePort()}` };
  const app = await microservice(Shop, { transport: Transport.GRPC, options: settings });
  const client = new ClientGrpcProxy(settings);
  onTestFinished(() => client.close());
  const shop = client.getService<any>('Shop');
  return {
    ...app,
    ask: (text) => outcomeOf(firstValueFrom<any>(shop.ask({ text })).then((answer) => answer.text)),
  };
}

async function websocket({ OnClass, OnMethod }) {
  @WebSocketGateway()
  @Injectable()
  @OnClass
  class Shop {
    @SubscribeMessage('ask') @OnMethod async ask(@MessageBody() text) {
      return { event: 'answer', data: await reply(text) };
    }
  }
  const prepare = (app) => app.useWebSocketAdapter(new WsAdapter(app));
  const app = await serve(options, { providers: [Shop] }, { prepare });
  const socket = new WebSocket(app.url.replace('http', 'ws'));
  onTestFinished(() => socket.terminate());
  await once(socket, 'open');
  const ask = async (data) => {
    socket.send(JSON.stringify({ event: 'ask', data }));
    return JSON.parse(String(await once(socket, 'message').then(([message]) => message))).data;
  };
  return { ...app, ask };
}

const open = { code: 'CIRCUIT_OPEN', retryAfterMs: expect.any(Number) };

describe.each([
  ['GraphQL', graphql, open, { code: 'TIMEOUT' }],
  ['TCP', tcp, { status: 'error', ...open }, { code: 'TIMEOUT' }],
  ['gRPC', grpc, { code: 14, details: expect.stringContaining('CIRCUIT_OPEN') }, { code: 4 }],
  ['WebSocket', websocket, { status: 'error', ...open }, { code: 'TIMEOUT' }],
])('%s answers with its own errors and logs no stack', (_, start, refusal, timeout) => {
  test.each(['class', 'method'])('with the circuit on a %s', async (place) => {
    const { ask, registry, logs } = await start(marks(place === 'class'));
    expect(await ask('hello')).toBe('hello');
    expect(await ask('hang')).toMatchObject(timeout);
    registry.get('secret').trip();
    const answer = await ask('hello');
    expect(answer).toMatchObject(refusal);
    expect(JSON.stringify(answer)).not.toContain('secret');
    expect(registry.get('secret').snapshot().totals).toMatchObject({
      successes: 1,
      failures: 1,
      refused: 1,
    });
    expect(logs).toEqual([
      expect.stringContaining('had a call time out'),
      'warn: Circuit "secret" was tripped.',
    ]);
  });
});
