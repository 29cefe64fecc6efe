import { fileURLToPath } from 'node:url';
import { ApolloDriver } from '@nestjs/apollo';
import { Catch, Controller, Get, Injectable, Sse, UseGuards } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { GraphQLModule, Query, Resolver } from '@nestjs/graphql';
import {
  ClientGrpcProxy,
  ClientTCP,
  GrpcMethod,
  MessagePattern,
  Transport,
} from '@nestjs/microservices';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { CircuitBreaker, CircuitError, CircuitOpenError } from 'nestjs-circuit-breaker';
import { catchError, concat, firstValueFrom, Observable, of, switchMap, timer } from 'rxjs';
import { EventSource } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { compile, serve } from '../support/app.js';
import { never, outcomeOf } from '../support/calls.js';
import { freePort } from '../support/upstream.js';

const defaults = { timeout: '5s', openDuration: '90s' };

@Injectable()
class Service {
  @CircuitBreaker('dep') async ok() {
    return 'ok';
  }
  @CircuitBreaker('slow', { timeout: 5 }) hang(): Promise<unknown> {
    return never();
  }
  @CircuitBreaker('dep') events(): Observable<unknown> {
    return of({ data: 'hello' });
  }
}

@Injectable()
class Lookup {
  constructor(private readonly service: Service) {}

  async canActivate() {
    return Boolean(await this.service.ok());
  }
}

@Controller()
class Routes {
  constructor(private readonly service: Service) {}

  @Get('ok') ok() {
    return this.service.ok();
  }
  @Get('hang') hang() {
    return this.service.hang();
  }
  @Get('bug') bug() {
    throw new Error('a bug');
  }
  @Get('guarded') @UseGuards(Lookup) guarded() {}
  @Sse('events') events() {
    return this.service.events();
  }
  @Sse('later') later() {
    return concat(of({ data: 'first' }), timer(20).pipe(switchMap(() => this.service.events())));
  }
  @Sse('patient') patient() {
    return this.service.events().pipe(
      catchError((error: unknown) => {
        if (!(error instanceof CircuitError)) throw error;
        return of({ type: 'unavailable', data: error.code, retry: 20 });
      }),
    );
  }
}

@Catch()
class CatchAll {
  catch(error, host) {
    host.switchToHttp().getResponse().status(error.getStatus()).send({ own: error.code });
  }
}

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])("interceptor: 'filter' on %s", (_, Adapter) => {
  async function shop(interceptor, providers: any[] = []) {
    const { url, registry, logs } = await serve(
      { defaults, interceptor },
      { controllers: [Routes], providers: [Service, ...providers] },
      { adapter: new Adapter() },
    );
    async function get(path) {
      const response = await fetch(`${url}/${path}`);
      const retryAfter = response.headers.get('retry-after');
      // The wait runs on while the test does.
      const wait = retryAfter && Math.ceil(Number(retryAfter) / 30) * 30;
      return { status: response.status, wait, body: await response.text() };
    }
    return { get, url, logs, circuit: registry.get('dep') };
  }

  test('gives the answers and the logs that the interceptor does', async () => {
    async function story(interceptor) {
      const { get, circuit, logs } = await shop(interceptor);
      const answers = [await get('ok'), await get('hang'), await get('bug')];
      circuit.trip();
      answers.push(await get('ok'), await get('events'), await get('later'));
      circuit.forceOpen();
      return { answers: [...answers, await get('ok')], logs };
    }
    const filtered = await story(' Filter');
    expect(filtered).toEqual(await story(true));
    expect(filtered.answers.map(({ status }) => status)).toEqual([
      200, 504, 500, 503, 503, 200, 503,
    ]);
    expect(filtered.answers[3]!.wait).toBe(90);
  });

  test("also sets Retry-After for a guard's call, which no interceptor sees", async () => {
    const { get, circuit } = await shop('filter');
    circuit.trip();
    expect(await get('guarded')).toMatchObject({ status: 503, wait: 90 });
  });

  test("gives way to the app's own filter, which then has to set the header", async () => {
    const { get, circuit } = await shop('filter', [{ provide: APP_FILTER, useClass: CatchAll }]);
    circuit.trip();
    expect(await get('ok')).toEqual({ status: 503, wait: null, body: '{"own":"CIRCUIT_OPEN"}' });
  });

  test('an EventSource gives up on a refusal, and reconnects if that is sent as an event', async () => {
    const { url, circuit } = await shop('filter');
    const next = (source, type) =>
      new Promise<any>((resolve) => source.addEventListener(type, resolve, { once: true }));
    circuit.trip();
    const [plain, patient] = ['events', 'patient'].map((path) => new EventSource(`${url}/${path}`));
    onTestFinished(() => patient!.close());
    const [, refusal] = await Promise.all([next(plain, 'error'), next(patient, 'unavailable')]);
    expect([plain!.readyState, refusal.data]).toEqual([EventSource.CLOSED, 'CIRCUIT_OPEN']);
    circuit.reset();
    expect((await next(patient, 'message')).data).toBe('hello');
  });
});

describe("interceptor: 'filter' on other transports", () => {
  const options = { interceptor: 'filter' };
  const refuse = () => Promise.reject(new CircuitOpenError('secret', { retryAfterMs: 5 }));

  async function microservice(transport, settings) {
    @Controller()
    class Shop {
      @MessagePattern('ask') send() {
        return refuse();
      }
      @GrpcMethod('Shop', 'Ask') ask() {
        return refuse();
      }
    }
    const { module, logs } = await compile(options, { controllers: [Shop] });
    const app = module.createNestMicroservice({ transport, options: settings });
    await app.listen();
    onTestFinished(() => app.close());
    return logs;
  }

  test('TCP', async () => {
    const address = { host: '127.0.0.1', port: await freePort() };
    const logs = await microservice(Transport.TCP, address);
    const client = new ClientTCP(address as any);
    onTestFinished(() => client.close());
    expect(await outcomeOf(firstValueFrom(client.send('ask', '')))).toEqual({
      status: 'error',
      code: 'CIRCUIT_OPEN',
      message: expect.any(String),
      retryAfterMs: 5,
    });
    expect(logs).toEqual([]);
  });

  test('gRPC', async () => {
    const protoPath = fileURLToPath(new URL('shop.proto', import.meta.url));
    const settings = { package: 'shop', protoPath, url: `127.0.0.1:${await freePort()}` };
    await microservice(Transport.GRPC, settings);
    const client = new ClientGrpcProxy(settings);
    onTestFinished(() => client.close());
    const answer = firstValueFrom(client.getService<any>('Shop').ask({ text: '' }));
    expect(await outcomeOf(answer)).toMatchObject({ code: 14 });
  });

  test('GraphQL', async () => {
    @Resolver()
    class Shop {
      @Query('ask') ask() {
        return refuse();
      }
    }
    const typeDefs = 'type Query { ask: String }';
    const imports = [GraphQLModule.forRoot({ driver: ApolloDriver, typeDefs })];
    const { url, logs } = await serve(options, { imports, providers: [Shop] });
    const response = await fetch(`${url}/graphql`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ query: '{ ask }' }),
    });
    const { errors }: any = await response.json();
    expect(errors[0].extensions).toEqual({ code: 'CIRCUIT_OPEN', retryAfterMs: 5 });
    expect(logs).toEqual([]);
  });
});
